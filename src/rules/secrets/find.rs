//! Where the secrets in a text lie. One pass: each word is asked whether it is one, or announces one.

use std::ops::Range;
use std::sync::LazyLock;

use super::names::{Promise, is_secret_name, promise};

/// Well-known starts of keys, by the shortest unbroken run of letters and digits that follows in a real one.
const PREFIXES: [(&str, usize); 2] = [
    (
        "sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxa- xoxb- \
         xoxp- xoxr- xoxs- xapp- AIza GOCSPX- dop_v1_ shpat_ sbp_ lin_api_ tskey- AGE-SECRET-KEY-",
        6,
    ),
    ("AKIA ASIA npm_ pypi- hf_ gsk_ xai- pplx- r8_ nvapi- SG. ya29. hvs. eyJ", 16),
];
/// No word of prose is this long. Taking every longer value also keeps the pass linear.
const LONG: usize = 100;
/// Programs that take a password as `-pPASSWORD`.
const TAKE_PASSWORD: [&str; 8] =
    ["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "sshpass", "7z", "7za"];
/// Addresses whose remainder is the secret.
const WEBHOOKS: [&str; 3] =
    ["hooks.slack.com/services/", "discord.com/api/webhooks/", "discordapp.com/api/webhooks/"];

/// The values of this process's secret variables. A plain word, as in `POSTGRES_PASSWORD=postgres`, has other uses.
static EXPORTED: LazyLock<Vec<String>> = LazyLock::new(|| {
    let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_secret_name));
    let is_distinct = |value: &String| {
        value.len() >= 8
            && is_unlike_prose(value)
            && !value.starts_with(['/', '.', '~'])
            && value.parse::<u64>().is_err()
    };
    variables.filter_map(|(_, value)| value.into_string().ok()).filter(is_distinct).collect()
});

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    /// In "the --token flag", the next word is no value.
    Prose,
    Command,
}

/// In order, and with no overlap.
pub(super) fn find(text: &str, reading: Reading) -> Vec<Range<usize>> {
    let mut secrets = by_shape(text, reading);
    let exported = EXPORTED.iter().flat_map(|value| text.match_indices(value));
    secrets.extend(exported.map(|(at, value)| at..at + value.len()));
    secrets.sort_by_key(|secret| secret.start);
    secrets.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    secrets
}

fn by_shape(text: &str, reading: Reading) -> Vec<Range<usize>> {
    let (mut secrets, mut at, mut after_curl, mut program) = (Vec::new(), 0, false, "");
    let last_key_end = text.rfind("-----END");
    while let Some(skipped) = text[at..].find(is_word) {
        let mut start = at + skipped;
        if text[at..start].contains([';', '|', '&', '\n']) {
            program = "";
        }
        // An escaped line break, as in JSON, is no part of the word after it.
        if text[..start].ends_with('\\') && text[start..].starts_with('n') {
            start += 1;
        }
        let word = run(&text[start..], is_word);
        at = start + word.len();
        let rest = &text[at..];
        after_curl |= word == "curl";
        if TAKE_PASSWORD.contains(&word) && rest.starts_with(' ') {
            program = word;
        }
        let secret = known_key(&text[start..]).or_else(|| webhook(&text[start..])).or_else(|| match word {
            _ if word.starts_with("-p") && !program.is_empty() => {
                short_option(&text[start + 2..], std::mem::take(&mut program))
            }
            "password" | "Password" | "passphrase"
                if reading == Reading::Prose && rest.starts_with(" is ") =>
            {
                stated(&rest[4..])
            }
            "-----BEGIN" => private_key(rest, last_key_end.is_some_and(|end| end > at)),
            "-u" | "--user" if after_curl => login(rest),
            "Bearer" | "bearer" => bearer(rest),
            _ if word.to_ascii_lowercase().ends_with("authorization") => authorization(rest),
            _ if rest.starts_with("://") => url_password(&rest[3..]),
            _ => named_value(word, rest, reading),
        });
        if let Some(secret) = secret {
            let start = secret.as_ptr().addr() - text.as_ptr().addr();
            at = start + secret.len();
            secrets.push(start..at);
        }
    }
    secrets
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn run(text: &str, belongs: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())]
}

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

fn known_key(text: &str) -> Option<&str> {
    let (prefix, shortest) = PREFIXES.iter().find_map(|(prefixes, shortest)| {
        Some((prefixes.split(' ').find(|prefix| text.starts_with(prefix))?, *shortest))
    })?;
    let body = run(&text[prefix.len()..], is_word);
    let is_random = |part: &str| part.len() >= 16 || (part.len() >= shortest && has_digit(part));
    let is_key = body.split(['-', '_']).any(is_random) || (body.len() >= 2 * shortest && has_digit(body));
    // A signed web token has three parts.
    is_key.then(|| run(text, |c| is_word(c) || c == '.').trim_end_matches('.'))
}

/// The lines between `-----BEGIN … PRIVATE KEY-----` and its end, or as many as there are.
fn private_key(rest: &str, has_end: bool) -> Option<&str> {
    let label = run(rest, |c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == ' ');
    let body = rest[label.len()..].strip_prefix("-----").filter(|_| label.contains("PRIVATE KEY"))?;
    let length = if has_end {
        body.find("-----END")?
    } else {
        let is_encoded = |line: &&str| {
            let line = line.trim();
            line.is_empty() || run(line, |c| c.is_ascii_alphanumeric() || "+/=\\".contains(c)).len() >= 16
        };
        body.split_inclusive(char::is_whitespace).take_while(is_encoded).map(str::len).sum()
    };
    Some(body[..length].trim()).filter(|key| !is_placeholder(key))
}

fn url_password(rest: &str) -> Option<&str> {
    let authority = run(rest, |c| !c.is_whitespace() && !"/\"'`".contains(c));
    // A password may hold a slash that nobody has escaped.
    let with_slash = || {
        let start = rest.char_indices().nth(2 * LONG).map_or(rest, |(end, _)| &rest[..end]);
        let (login, _) = run(start, |c| !c.is_whitespace() && !"\"'`".contains(c)).split_once('@')?;
        (authority.contains(':') && !login.starts_with('[') && !login.ends_with('/')).then_some(login)
    };
    let login = authority.rsplit_once('@').map(|(login, _)| login).or_else(with_slash)?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    if user.len() >= 20
        && user.chars().all(is_word)
        && has_digit(user)
        && ["", "x-oauth-basic"].contains(&password)
    {
        return Some(login);
    }
    let port = run(password, |c| c.is_ascii_digit());
    let after = &password[port.len()..];
    let is_port = after.starts_with('?') || (!port.is_empty() && after.starts_with('/'));
    (!is_port && !is_placeholder(password)).then_some(password)
}

fn webhook(text: &str) -> Option<&str> {
    let path = WEBHOOKS.iter().find_map(|start| text.strip_prefix(start))?;
    Some(run(path, |c| is_word(c) || c == '/')).filter(|path| has_digit(path))
}

/// What follows the `-p` of this program.
fn short_option<'a>(rest: &'a str, program: &str) -> Option<&'a str> {
    let (password, _) = value(rest.strip_prefix(' ').filter(|_| program == "sshpass").unwrap_or(rest))?;
    // As in `docker run --name mysql -p3306:3306`.
    let is_ports = password.contains(':') && password.chars().all(|c| c.is_ascii_digit() || ":.".contains(c));
    (!is_ports).then_some(password)
}

/// What follows "the password is", unless it says how one is kept.
fn stated(rest: &str) -> Option<&str> {
    let (password, _) = value(rest.trim_start_matches('`'))?;
    let is_method = ["base64", "sha", "argon2", "pbkdf2", "aes"]
        .iter()
        .any(|name| password.to_lowercase().starts_with(name));
    (is_unlike_prose(password) && !is_method && !password.contains('-')).then_some(password)
}

/// The password of `curl -u name:password`.
fn login(rest: &str) -> Option<&str> {
    let (login, _) = value(rest.strip_prefix(' ')?)?;
    Some(login.split_once(':')?.1).filter(|password| !is_placeholder(password))
}

fn bearer(rest: &str) -> Option<&str> {
    let (token, _) = value(rest.strip_prefix(' ')?)?;
    (is_unlike_prose(token) || token.len() >= 20).then_some(token)
}

/// What follows the scheme in the header.
fn authorization(rest: &str) -> Option<&str> {
    let header =
        rest.trim_start_matches(['"', '\'']).strip_prefix([':', '='])?.trim_start_matches([' ', '"', '\'']);
    let scheme = run(header, |c| c.is_ascii_alphabetic());
    let is_known = ["bearer", "basic", "token"].iter().any(|known| known.eq_ignore_ascii_case(scheme));
    let (credentials, _) = value(header[scheme.len()..].strip_prefix(' ').filter(|_| is_known)?)?;
    (credentials.len() >= 8 || has_digit(credentials)).then_some(credentials)
}

/// The value in `NAME=value`, `name: value`, `"name": "value"`, `name = value` or `--name value`.
fn named_value<'a>(name: &str, rest: &'a str, reading: Reading) -> Option<&'a str> {
    let spaced = rest.trim_start_matches(['"', '\'', '\\', '`', '*']).trim_start_matches(' ');
    let (after, is_surely_value) = if ["==", "=>", "::"].iter().any(|operator| spaced.starts_with(operator)) {
        return None;
    } else if let Some(after) = rest.strip_prefix('=').or(rest.strip_prefix(":-")) {
        (after, true)
    } else if let Some(after) = spaced.strip_prefix([':', '=']) {
        (after.trim_start_matches([' ', '`']), false)
    } else if name.starts_with("--") && rest.starts_with(' ') && !spaced.starts_with(['-', '>']) {
        (spaced, reading == Reading::Command)
    } else {
        return None;
    };
    let promise = Some(promise(name)).filter(|promise| *promise != Promise::Nothing)?;
    let (value, quoting) = value(after)?;
    let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());
    let is_code = quoting == Quoting::Bare && !is_variable && value.contains(['(', '[']);
    let is_path = ["./", "../", "~/"].iter().any(|start| value.starts_with(start));
    let is_switch =
        "0 1 true false yes no on off none null nil".split(' ').any(|word| word.eq_ignore_ascii_case(value));
    let is_secret = match promise {
        _ if is_code || is_path || is_switch => false,
        Promise::Secret if is_surely_value => true,
        // As a parser complains: Unexpected token: '}'.
        Promise::Secret if quoting == Quoting::Quoted => value.len() >= 4,
        Promise::Secret => is_unlike_prose(value),
        _ => is_unlike_prose(value) && (value.len() >= 16 || (is_variable && is_surely_value)),
    };
    (is_secret || value.len() >= LONG).then_some(value)
}

#[derive(PartialEq)]
enum Quoting {
    Bare,
    Quoted,
}

/// The value that the text starts with, unless it only stands for one.
fn value(text: &str) -> Option<(&str, Quoting)> {
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| text.starts_with(quote));
    let inner = &text[quote.map_or(0, str::len)..];
    // Single quotes make a dollar sign a letter.
    let is_literal = quote == Some("'")
        && inner.starts_with('$')
        && inner[1..].starts_with(|c: char| c.is_lowercase() || c.is_numeric());
    if is_placeholder(inner) && !is_literal {
        return None;
    }
    let closed = quote.and_then(|quote| {
        let mut ends = inner.match_indices(quote).map(|(end, _)| &inner[..end]);
        ends.find(|value| quote != "\"" || !value.ends_with('\\')).filter(|value| !value.contains('\n'))
    });
    let (value, quoting) = closed.map(|value| (value, Quoting::Quoted)).unwrap_or_else(|| {
        let bare = run(inner, |c| !c.is_whitespace() && !"\"'`;&|".contains(c));
        (bare.trim_end_matches(['.', ',', ')', '}', '\\']), Quoting::Bare)
    });
    (!value.is_empty()).then_some((value, quoting))
}

fn is_placeholder(text: &str) -> bool {
    text.is_empty()
        || ["$", "<", "{{", "[masked]", "***", "...", "…"].iter().any(|start| text.starts_with(start))
}

fn is_unlike_prose(value: &str) -> bool {
    let inner_capitals = value.chars().skip(1).filter(char::is_ascii_uppercase).count();
    let is_mixed = inner_capitals >= 4 && value.contains(|c: char| c.is_ascii_lowercase());
    let is_unbroken = value.len() >= 20 && value.chars().all(|c| c.is_ascii_alphabetic());
    value.len() >= 6 && (has_digit(value) || is_mixed || is_unbroken)
}
