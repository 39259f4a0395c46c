//! What makes a headless harness print the provider's faults that it would otherwise sleep through.

use super::opencode::version::{Major, major};

/// To set on the harness's program, for `provider_fault::read` to find each fault in its output.
pub fn variables(harness: &str) -> &'static [(&'static str, &'static str)] {
    match harness {
        "opencode" if major() == Major::One => {
            &[("OPENCODE_PRINT_LOGS", "1"), ("OPENCODE_LOG_LEVEL", "ERROR")]
        }
        _ => &[],
    }
}
