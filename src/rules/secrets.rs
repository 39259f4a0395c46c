//! Secrets, which stay out of logs and of files that get committed.
