//! What holds for the names in history, which other people's files can supply.

use jiff::Timestamp;
use proptest::prelude::*;

use super::layout::{RUNS, RunId, device_folder, device_of_folder};
use crate::input::damage::{mutations_of, runner};

#[test]
fn ids_read_back_and_sort_by_time() {
    let check = |(first, later): (i64, i64)| {
        let ids = [first, first + later].map(|at| RunId::new(Timestamp::from_microsecond(at).unwrap(), b"").unwrap());
        prop_assert!(ids[0] < ids[1]);
        prop_assert_eq!(RunId::of_file(&format!("{}.json", ids[0])), Some(ids[0].clone()));
        Ok(())
    };
    runner().run(&(0..4_000_000_000_000_000_i64, 1..100_000_000_i64), check).unwrap();
}

#[test]
fn a_damaged_id_names_no_other_folder() {
    let check = |bytes: Vec<u8>| {
        let id = RunId::parse(&String::from_utf8_lossy(&bytes));
        prop_assert!(id.is_none_or(|id| id.run_path("box").split('/').count() == 5 && !id.note_path().contains("..")));
        Ok(())
    };
    runner().run(&mutations_of("20260617T150000.000000Z-0123456789abcdef"), check).unwrap();
}

#[test]
fn any_device_is_one_folder_that_reads_back() {
    let check = |device: String| {
        let path = device_folder(&device);
        let folder = &path[RUNS.len() + 1..];
        prop_assert!(!folder.contains(['/', '\\', '.']));
        prop_assert_eq!(device_of_folder(folder), Some(device));
        Ok(())
    };
    runner().run(&r"([aA./\\%]|%41|\PC){1,8}", check).unwrap();
}
