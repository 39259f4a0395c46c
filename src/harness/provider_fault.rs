//! Whether a headless harness was stopped by its model's provider, and not by its work.

pub mod fault;
mod reset;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::launch::Program;
pub use fault::{Kind, ProviderFault};

/// The fault that a harness's output ends on; one that it has recovered from is none.
///
/// `output` is its stdout and stderr, or their last lines, plain or JSON. Only JSON marks which words are
/// the harness's own, so ask about plain output only after an exit other than 0, or a long silence.
pub fn read(program: &dyn Program, output: &str, now: Timestamp) -> Option<ProviderFault> {
    read_at(program, output, &now.to_zoned_datetime(TimeZone::system()))
}

fn read_at(program: &dyn Program, output: &str, now: &ZonedDateTime) -> Option<ProviderFault> {
    let output = anstream::adapter::strip_str(output).to_string();
    let lines: Vec<_> = output.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    program.provider_fault(&lines, now).map(|fault| fault.at(now.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(harness: &str) -> Option<&'static dyn Program> {
        crate::harness::named(harness).unwrap().program()
    }

    #[test]
    fn each_output_gives_its_fault_and_reset() {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2026-12-29T23:14:17Z".parse::<Timestamp>().unwrap().to_zoned_datetime(berlin);
        let mut wrong = Vec::new();
        for case in include_str!("provider_fault/cases.txt").split("\n=== ").skip(1) {
            let (heading, output) = case.split_once('\n').unwrap();
            let (harness, expected) = heading.split(" # ").next().unwrap().split_once(' ').unwrap();
            let output = output.replace('␛', "\x1b");
            for output in [output.replace('\n', "\r\n"), output] {
                let found = match program(harness).and_then(|program| read_at(program, &output, &now)) {
                    Some(ProviderFault { kind, until: Some(until), .. }) => format!("{kind:?} {until:.0}"),
                    Some(ProviderFault { kind, .. }) => format!("{kind:?}"),
                    None => "None".into(),
                };
                wrong.extend((found != expected).then(|| format!("{heading}: found {found}")));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    #[test]
    fn the_message_is_the_harnesss_own_and_waiting_cures_no_login() {
        let claude = program("claude-code").unwrap();
        let fault = read(claude, "Not logged in · Please run /login\n", Timestamp::now()).unwrap();
        assert_eq!(
            (fault.message.as_str(), fault.waiting_cures()),
            ("Not logged in · Please run /login", false)
        );
        assert!(read(claude, "API Error: 529 Overloaded", Timestamp::now()).unwrap().waiting_cures());
    }
}
