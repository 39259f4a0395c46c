//! Tests of the built binary that need no harness and no Node.

#[path = "../support/mod.rs"]
mod support;

mod agents_md;
mod audit;
mod brief;
mod build;
mod codex;
mod collisions;
mod cost;
mod docs;
mod faults;
mod feature_check;
mod feature_list;
mod features;
mod formats;
mod generated;
mod hook;
mod install;
mod ladder;
mod layers;
mod ledger;
mod looping;
mod merges;
mod mixed;
mod native;
mod ownership;
mod package;
mod processes;
mod proof;
mod reach;
mod repositories;
mod round;
mod run;
mod sequences;
mod sources;
mod status;
mod team;
mod together;
mod undo;
mod variants;
mod verdicts;
mod weakened;
