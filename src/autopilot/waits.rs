//! How long to wait after a provider's fault, and how much waiting is left.

use std::time::Duration;

use jiff::Timestamp;

use crate::harness::provider_fault::ProviderFault;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Waits {
    allowed: Duration,
    pub spent: Duration,
    /// Since the last context that ended with no fault.
    pauses: u32,
}

impl Waits {
    pub fn new(allowed: Duration) -> Self {
        Self { allowed, spent: Duration::ZERO, pauses: 0 }
    }

    pub fn left(&self) -> Duration {
        self.allowed.saturating_sub(self.spent)
    }

    pub fn can_outlast(&self, fault: &ProviderFault, now: Timestamp) -> bool {
        fault.waiting_cures() && !self.left().is_zero() && to_reset(fault, now) <= self.left()
    }

    /// Takes the next pause out of what is left. It grows also where a reset is stated, since a provider
    /// may state the same short one all night.
    pub fn pause(&mut self, fault: &ProviderFault, now: Timestamp) -> Option<Duration> {
        self.can_outlast(fault, now).then(|| {
            let back_off = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.pauses)).min(LONGEST_PAUSE);
            let pause = to_reset(fault, now).max(back_off).min(self.left());
            (self.pauses, self.spent) = (self.pauses + 1, self.spent + pause);
            pause
        })
    }

    pub fn recover(&mut self) {
        self.pauses = 0;
    }
}

fn to_reset(fault: &ProviderFault, now: Timestamp) -> Duration {
    fault.until.and_then(|until| until.duration_since(now).try_into().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::provider_fault::Kind;

    fn pause(waits: &mut Waits, kind: Kind, reset: Option<i64>) -> Option<u64> {
        let until = reset.map(|seconds| Timestamp::from_second(seconds).unwrap());
        let fault = ProviderFault { kind, until, message: String::new() };
        waits.pause(&fault, Timestamp::UNIX_EPOCH).map(|pause| pause.as_secs())
    }

    #[test]
    fn pauses_grow_to_a_limit_and_end_with_the_allowance() {
        let mut waits = Waits::new(Duration::from_secs(2300));
        let pauses: Vec<u64> = std::iter::from_fn(|| pause(&mut waits, Kind::Overloaded, None)).collect();
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600, 77]);
    }

    #[test]
    fn a_reset_is_waited_for_only_if_it_can_be_reached() {
        let mut waits = Waits::new(Duration::from_secs(100));
        assert_eq!(pause(&mut waits, Kind::UsageCap, Some(60)), Some(60));
        assert_eq!(pause(&mut waits, Kind::UsageCap, Some(60)), None);
        assert_eq!(pause(&mut waits, Kind::RateLimit, Some(-5)), Some(2));
        assert_eq!(pause(&mut waits, Kind::Login, None), None);
        waits.recover();
        assert_eq!(pause(&mut waits, Kind::Network, None), Some(1));
    }
}
