//! Views, findings and advice from a memops recording.
