//! From the harnesses' usage records to money.

mod amount;
mod estimate;
mod prices;
mod report;
mod rounds;
mod spending;
mod tally;

pub use amount::Amount;
pub use estimate::{Estimate, Saving};
pub use prices::unpriced_models;
pub use report::{Line, Report};
pub use spending::{Spending, Spent};
