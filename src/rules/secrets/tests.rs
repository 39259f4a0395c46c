use proptest::prelude::*;

use super::{MASK, by_name, is_secret_name, mask};
use crate::rules::fields::testing::seeded;

/// `«…»` marks the secret. Keys are put together here, so that no scanner takes this file for a leak.
const SECRETS: &str = r#"API_KEY=«abc» sh test.sh
export DB_PASSWORD='«two words»'; make
PGPASSWORD="«a\"b»" psql
PASSWORD='«$ecret»' make
I used «sk-RANDOM», and it worked.
(«ghp_RANDOM») «github_pat_11_RANDOM» «xoxb-12-RANDOM» «AKIARANDOM» «npm_RANDOM»
line\n«sk-ant-api03-RANDOM»
cookie «eyJRANDOM.eyJRANDOM.RANDOM».
postgres://app:«p@ss»@db.example.invalid:5432/app and redis://:«pw»@localhost
https://example.invalid/?access_token=«abc»&page=2
curl -H 'Authorization: Bearer «abcdefgh»' -u me:«pw» localhost
Authorization: Basic «dXNlcjpwdw==»
send Bearer «RANDOM» with it
mysql --password=«x» --token «hunter2»
{"apiKey": "«abcd»", "name": "é"} {\"client_secret\":\"«abcd»\"}
password: «hunter2»
the password is «hunter2x».
postgres://u:«hun/ter»@h/db https://«RANDOM»@example.invalid/x https://«RANDOM:x-oauth-basic»@example.invalid
https://hooks.slack.com/services/«T0/B0/RANDOM»
mysql -u root -p«hunter» app && sshpass -p «hunter» ssh -p22 host
**API_KEY**: `«hunter2»`
aws_secret_access_key = «wJalr/K7MDENG+bPx»
${PASSWORD:-«hunter»} key=«RANDOM»
-----BEGIN RSA PRIVATE KEY-----⏎«RANDOM⏎ab==»⏎-----END RSA PRIVATE KEY----- stays
-----BEGIN PRIVATE KEY-----⏎«RANDOM⏎RANDOM»⏎and the note goes on"#;

const HARMLESS: &str = r#"NODE_ENV=test CI=1 MAX_TOKENS=4096 TOKENIZERS_PARALLELISM=false npm test
The token: expired. A password is required, and the bearer of the key=value pair may pass.
commit 80f19d4c00df63b56144413606a7febdc2d80f19 sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b
550e8400-e29b-41d4-a716-446655440000 task-1234567890abcdef sk-learn-compatible hf_resnet50 npm_config_cache
API_KEY="$API_KEY" TOKEN=$(cat token) PASSWORD= SECRET=<yours> KEY_FILE=id1234567 SSL_KEY=./key.pem
postgres://app:$PASSWORD@db/app ssh://git@example.invalid:22/x http://localhost:3000?to=a@b
mysql -u root -p app; mkdir -pv x; pytest tests/mysql/ -pno:cov; docker run --name mysql -p3306:3306 x
http://localhost:3000/users/a@b.c http://web:port/@vite https://example.invalid/a:b/c@1
The password is required, and the password is base64 text.
cargo test token::tests::parses_v2 src/token.rs:120:15 sort_key=name primary_key=True
token = read_token(2) if password == other1 else token=os.environ["X"]
Unexpected token: '}' PASS=3 pass: 120000 SHOULD_PASS=always --password-stdin --no-password file1.txt
Bearer authentication, and a file that starts with -----BEGIN PRIVATE KEY----- is refused"#;

#[test]
fn each_secret_is_masked_and_the_rest_stays() {
    for case in SECRETS.lines() {
        let case = case.replace("RANDOM", "A1B2C3D4E5F6G7H8I9J0").replace('⏎', "\n");
        let expected: String =
            case.split(['«', '»']).enumerate().map(|(n, part)| [part, MASK][n % 2]).collect();
        assert_eq!(mask(&case.replace(['«', '»'], "")), expected);
        assert_eq!(mask(&expected), expected);
    }
}

#[test]
fn ordinary_text_and_commands_are_left_alone() {
    for text in HARMLESS.lines() {
        assert_eq!(mask(text), text);
        assert_eq!(by_name(text).map(|stripped| stripped.command).as_deref(), Ok(text));
    }
    assert_eq!(mask("the --token flag is new"), "the --token flag is new");
}

#[test]
fn a_variable_is_secret_by_its_name() {
    for name in
        "API_KEY GITHUB_TOKEN PGPASSWORD DB_PASS MYSQL_PWD SECRET_KEY_BASE STRIPE_KEY_2 apiKey".split(' ')
    {
        assert!(is_secret_name(name), "{name}");
    }
    for name in
        "PATH PWD OLDPWD SSH_AUTH_SOCK GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 TOKEN_FILE MONKEY _".split(' ')
    {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn an_assignment_keeps_only_its_name() {
    for (command, expected, variables) in [
        ("API_KEY=sk-abc123 sh test.sh", r#"API_KEY="$API_KEY" sh test.sh"#, "API_KEY"),
        ("A=1 TOKEN='a b'c make", r#"A=1 TOKEN="$TOKEN" make"#, "TOKEN"),
        ("(export DB=pg://a:b@c/d;env TOKEN=x t)", r#"(export DB="$DB";env TOKEN="$TOKEN" t)"#, "DB TOKEN"),
        ("TOKEN=x a && TOKEN=x b", r#"TOKEN="$TOKEN" a && TOKEN="$TOKEN" b"#, "TOKEN"),
    ] {
        let stripped = by_name(command).unwrap();
        assert_eq!((&*stripped.command, &*stripped.variables.join(" ")), (expected, variables));
    }
}

#[test]
fn a_secret_with_no_name_of_its_own_is_refused_and_not_quoted() {
    for command in [
        "mysql --password hunter",
        "psql postgres://app:hunter@db/app",
        "sh -c 'cd x; TOKEN=hunter make'",
        "cat <<'E'\nTOKEN=hunter\nE",
        "TOKEN=hunter a && TOKEN=hunters b",
        "curl -u me:hunter localhost && TOKEN=x make",
    ] {
        let error = by_name(command).unwrap_err();
        assert!(error.contains("export") && !error.contains("hunter"), "{command}: {error}");
    }
}

/// A pass that is not linear would take hours here.
#[test]
fn repeated_openings_are_read_once() {
    for unit in ["token:", "token:a(", "key=", "a://", "token='", "sk-.", "-----BEGIN PRIVATE KEY----- "] {
        let text = unit.repeat((1 << 17) / unit.len()) + "\n\nAPI_KEY=hunter";
        assert!(!mask(&text).contains("hunter"), "{unit}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_before_it_hides_a_key(pieces in prop::collection::vec(prop::sample::select(
        "token¦KEY¦=¦:¦ ¦\"¦'¦\\¦n¦é¦://¦@¦$(¦)¦Bearer¦Authorization¦curl -u¦--¦sk-¦a1b2c3¦\n¦<<".split('¦').collect::<Vec<_>>()
    ), 0..16)) {
        let text = pieces.concat() + " sk-hunter2hunter2";
        prop_assert!(!mask(&text).contains("hunter"));
        prop_assert!(!by_name(&text).map_or_else(|error| error, |stripped| stripped.command).contains("hunter"));
    }
}
