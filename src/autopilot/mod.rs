//! `mwa loop`, in no harness's dialect: which context comes next, and what it achieved.

mod activity;
mod event;
mod judge;
mod passes;
mod pilot;
mod processes;
pub mod state;
mod steps;
mod supervisor;
mod undo;
mod waits;

pub use activity::{Activity, Wait, activity};
pub use event::{Cause, Event, Job, Stop, TRIES};
pub use pilot::Loop;
pub use processes::Watchdog;
pub use supervisor::{Limits, Supervisor};
