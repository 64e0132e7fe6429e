//! Starts and follows processes under the memops agent.
