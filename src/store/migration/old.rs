//! Reading the files of format 1, for which there are no types any more.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::store::stored::{self, Stored};

/// Any of the JSON files of format 1.
#[derive(serde::Serialize, serde::Deserialize)]
struct Old(Value);

impl Stored for Old {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = stored::STATE_WAY_OUT;
}

pub fn load(path: &Path) -> Result<Option<Value>> {
    Ok(stored::load::<Old>(path)?.map(|old| old.0))
}
