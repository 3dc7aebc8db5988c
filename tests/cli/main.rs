//! Tests of the real binary, with real git. Only the GPU, sysfs and GitHub are fakes.

mod accept;
mod backtest;
mod bisect;
mod changes;
mod clocks;
mod commands;
mod cuda;
mod dashboard;
mod docs;
mod expectations;
mod faults;
mod formats;
mod gate;
mod github_client;
mod history;
mod import;
mod init;
mod layers;
mod manifest;
mod paired;
mod report;
mod rollup;
mod support;
mod sweeps;
mod thresholds;
mod workflows;
