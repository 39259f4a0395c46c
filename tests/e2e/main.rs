//! Tests on the real harnesses, pinned in `tests/harnesses`, with a scripted model behind them.

/// Turns each `fn scenario(lab: Lab)` into one test per harness, such as `scenario::codex`.
/// In a list of harnesses, `opencode` stands for both `opencode1` and `opencode2`.
macro_rules! scenarios {
    ($($scenario:ident),+ $(,)?) => {
        scenarios!([opencode, claude_code, codex, codex_v1]: $($scenario),+);
    };
    ($harnesses:tt: $($scenario:ident),+ $(,)?) => {
        $(scenarios!(@tests $scenario $harnesses);)+
    };
    (@tests $scenario:ident [$($harness:ident),+]) => {
        mod $scenario {
            $(scenarios!(@test $scenario $harness);)+
        }
    };
    (@test $scenario:ident opencode) => {
        scenarios!(@test $scenario opencode1);
        scenarios!(@test $scenario opencode2);
    };
    (@test $scenario:ident $harness:ident) => {
        #[test]
        #[ignore = "needs the pinned harnesses: run scripts/test"]
        fn $harness() {
            super::$scenario($crate::lab::Lab::$harness());
        }
    };
}

mod codex;
mod cost;
mod doctor;
mod guard;
mod hooks;
mod lab;
mod ladder;
mod looping;
mod mixed;
mod native;
mod opencode;
mod pair;
mod permissions;
mod proof;
mod requests;
mod run;
mod smoke;
#[path = "../support/mod.rs"]
mod support;
mod team;
