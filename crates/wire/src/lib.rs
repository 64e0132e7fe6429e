//! Layout of the memory that the memops agent and recorder share.
