//! Which names of variables, flags and fields promise a secret.

/// These count also at the end of a longer word, as in `PGPASSWORD`.
const SECRET: [&str; 10] = [
    "secret",
    "token",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "credentials",
];
/// These have everyday meanings too, so they need another word before them.
const SECRET_AT_THE_END: &str = "key pass pwd pw pat auth credential creds cookie dsn";
/// A last word that makes the value a fact about a secret.
const ABOUT: &str = "file path dir url uri endpoint host port sock name id type kind length len size count limit \
    ttl expiry timeout header prefix field env var mode policy enabled required stdin command cmd helper store \
    budget usage rs py js ts go rb";
/// A first word that makes the name a switch.
const SWITCH: &str =
    "no skip use with without ask require show enable disable has is should must expect max min num";
const NOT_A_SECRET_KEY: &str = "public pub publishable sort cache primary foreign partition hash idempotency lookup row object config hot";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Promise {
    Nothing,
    /// `key`, `pass` or `auth` alone: only the value can tell.
    Perhaps,
    Secret,
}

pub fn is_secret_name(variable: &str) -> bool {
    promise(variable) == Promise::Secret
}

pub(super) fn promise(name: &str) -> Promise {
    let name = snake_case(name);
    let words: Vec<&str> = name.split('_').filter(|word| !word.is_empty()).collect();
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return Promise::Nothing };
    let mut keys = words.windows(2).filter(|pair| pair[1] == "key").peekable();
    if is_in(ABOUT, last) || is_in(SWITCH, first) {
        Promise::Nothing
    } else if words.iter().any(|word| SECRET.iter().any(|secret| word.ends_with(secret))) {
        Promise::Secret
    } else if keys.peek().is_some() {
        // Git numbers the names of its settings: GIT_CONFIG_KEY_0.
        if keys.all(|pair| is_in(NOT_A_SECRET_KEY, pair[0])) { Promise::Nothing } else { Promise::Secret }
    } else if !is_in(SECRET_AT_THE_END, last) || name == "pwd" {
        Promise::Nothing
    } else if words.len() == 1 {
        Promise::Perhaps
    } else {
        Promise::Secret
    }
}

fn snake_case(name: &str) -> String {
    let (mut snake, mut previous) = (String::new(), '_');
    for c in name.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            snake.push('_');
        }
        snake.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { '_' });
        previous = c;
    }
    snake
}
