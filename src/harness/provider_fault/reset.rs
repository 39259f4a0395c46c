//! The time at which a message says that a limit ends.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};

const LEADS: [&str; 6] = ["resets ", "reset ", "try again ", "retry ", "regain access ", "limit reached|"];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// A time of day this little in the past is a reset that is due, and not tomorrow's.
const JUST_PAST: SignedDuration = SignedDuration::from_mins(15);

/// A time with no zone is in that of `now`.
pub fn stated(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let message = message.to_ascii_lowercase();
    let mut rests = LEADS.iter().flat_map(|lead| message.split(lead).skip(1));
    rests.find_map(|rest| {
        let sentence = rest.split(". ").next()?.trim_end_matches(['.', ' ']);
        match sentence.strip_prefix("in ").or(sentence.strip_prefix("after ")) {
            Some(span) => after(span, now),
            None => in_seconds(sentence).or_else(|| on_the_clock(sentence, now)),
        }
    })
}

/// As in `20s`, `6m0s` and `4 days 3 hours`, with any words after it.
fn after(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let words: Vec<_> = text.split_whitespace().take(8).collect();
    let span = (1..=words.len()).rev().find_map(|end| words[..end].join(" ").parse::<Span>().ok())?;
    Some(now.checked_add(span).ok()?.timestamp())
}

fn in_seconds(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(text.parse().ok().filter(|_| text.len() == 10)?).ok()
}

/// As in `3pm (utc)`, `dec 30, 11:52am (asia/tokyo)`, `at dec 30th, 2026 11:52 am` and `on 2027-01-01 at 00:00 utc`.
fn on_the_clock(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let is_gap = |c: char| c.is_whitespace() || ",()".contains(c);
    let mut words = text.split(is_gap).filter(|word| !["", "at", "on"].contains(word)).peekable();
    let month = words.peek().and_then(|word| MONTHS.iter().position(|month| word.starts_with(month)));
    let (mut day, mut year) = (None, None);
    if let Some(month) = month {
        day = Some((month as i8 + 1, words.nth(1)?.trim_end_matches(char::is_alphabetic).parse().ok()?));
        year = words
            .next_if(|word| word.len() == 4 && word.parse::<i16>().is_ok())
            .and_then(|word| word.parse().ok());
    } else if let Some(date) = words.peek().and_then(|word| word.parse::<Date>().ok()) {
        (day, year) = (Some((date.month(), date.day())), Some(date.year()));
        words.next();
    }
    let clock =
        words.next()?.to_owned() + words.next_if(|word| ["am", "pm"].contains(word)).unwrap_or_default();
    let time = time_of_day(&clock)?;
    let zone =
        words.next().and_then(|name| TimeZone::get(name).ok()).unwrap_or_else(|| now.time_zone().clone());

    let earliest = now.timestamp() - JUST_PAST;
    let today = earliest.to_zoned_datetime(zone.clone()).date();
    let dates = match (day, year) {
        (Some((month, day)), Some(year)) => vec![Date::new(year, month, day)],
        (Some((month, day)), None) => [0, 1].map(|ahead| Date::new(today.year() + ahead, month, day)).into(),
        (None, _) => vec![Ok(today), today.tomorrow()],
    };
    let times = dates
        .into_iter()
        .filter_map(|date| date.ok()?.to_datetime(time).to_zoned_datetime(zone.clone()).ok());
    times.map(|time| time.timestamp()).find(|time| *time >= earliest)
}

fn time_of_day(text: &str) -> Option<Time> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let (hour, minute) = digits.split_once(':').unwrap_or((digits, "0"));
    let hour = match (hour.parse::<i8>().ok()?, &text[digits.len()..]) {
        (hour @ 1..=12, "am") => hour % 12,
        (hour @ 1..=12, "pm") => hour % 12 + 12,
        (hour, "") if digits.contains(':') => hour,
        _ => return None,
    };
    Time::new(hour, minute.parse().ok()?, 0, 0).ok()
}
