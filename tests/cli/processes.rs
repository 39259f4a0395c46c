//! How a project's command is run, and ended.
