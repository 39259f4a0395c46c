//! Running a project's commands on other versions of its files, and what that proves about a round.
//!
//! `inventory` lists what a copy needs, `copy` makes it, `trial` runs commands there and checks that their
//! result can be believed, `sides` sorts a task's files into tests and code, and `prove` stores the answer.

mod copy;
mod inventory;
mod prove;
mod relocate;
mod sides;
mod trial;

pub use prove::Proved;
pub use trial::{Commands, Tried};
