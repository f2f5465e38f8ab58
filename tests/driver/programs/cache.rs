//! The disk cache, which only the time of a build may give away.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{evaluate, log};
use crate::harness::{Cl, Process, scratch, with_cl};

/// How often a body runs clang.
#[track_caller]
fn compilations(process: Process, body: impl FnOnce(&Cl)) -> usize {
    process.env("CLUTCH_LOG", "debug").with_cl(body).stderr.matches("-emit-llvm-bc").count()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn entries() -> Vec<PathBuf> {
    files(&scratch().join("cache/clutch"))
}

#[test]
fn a_second_process_reuses_a_build_unless_it_is_damaged() {
    let build = |cl: &Cl| {
        assert_eq!(evaluate(cl, "", "N", "-DN=1"), 1);
        assert_eq!(evaluate(cl, "", "N", "-DN=2"), 2);
        assert!(log(cl, &cl.build("#warning kept", "")).contains("kept"));
    };
    assert_eq!(compilations(Process::new(), build), 3);
    assert_eq!(compilations(Process::new(), build), 0);
    let damaged = compilations(Process::new(), |cl| {
        for entry in entries() {
            let mut bytes = fs::read(&entry).unwrap();
            *bytes.last_mut().unwrap() ^= 1;
            fs::write(entry, bytes).unwrap();
        }
        build(cl);
    });
    assert_eq!(damaged, 3);
    assert_eq!(compilations(Process::new(), build), 0);
}

#[test]
fn a_rebuilt_program_reuses_its_pipelines_but_not_its_variables() {
    let output = Process::new().env("CLUTCH_LOG", "debug").with_cl(|cl| {
        for start in [1, 1, 5] {
            assert_eq!(evaluate(cl, &format!("global int n = {start};"), "++n", "-cl-std=CL3.0"), start + 1);
        }
        assert_eq!(evaluate(cl, "global int n = 1;", "--n", "-cl-std=CL3.0"), 0);
    });
    assert_eq!(output.stderr.matches("making a pipeline").count(), 2);
}

#[test]
fn included_files_are_part_of_the_key() {
    let count = compilations(Process::new(), |cl| {
        std::env::set_current_dir(scratch()).unwrap();
        fs::create_dir("first").and(fs::create_dir("second")).unwrap();
        // The third file hides the second, and the last build is one that was made before.
        for (file, value) in [("second/n.h", 1), ("second/n.h", 2), ("first/n.h", 3), ("first/n.h", 3)] {
            fs::write(file, format!("#define N {value}")).unwrap();
            assert_eq!(evaluate(cl, "#include <n.h>", "N", "-I first -I second"), value);
        }
    });
    assert_eq!(count, 3);
}

#[test]
fn the_cache_stays_within_its_limit() {
    Process::new().env("CLUTCH_CACHE_SIZE", "1").with_cl(|cl| {
        for index in 0..24 {
            cl.build(&format!("constant char text[] = \"{index}{}\";", "x".repeat(60_000)), "");
        }
        let total: u64 = entries().iter().map(|entry| entry.metadata().unwrap().len()).sum();
        assert!((60_000..=1 << 20).contains(&total), "{total}");
    });
}

#[test]
fn builds_work_with_the_cache_off_or_unwritable() {
    Process::new().env("CLUTCH_CACHE_SIZE", "0").with_cl(|cl| assert_eq!(evaluate(cl, "", "5", ""), 5));
    Process::new().env("CLUTCH_CACHE_DIR", "/dev/null/cache").with_cl(|cl| assert_eq!(evaluate(cl, "", "5", ""), 5));
    with_cl(|_| assert_eq!(entries(), [] as [PathBuf; 0]));
}

#[test]
fn a_header_that_is_saved_during_a_build_does_not_poison_the_cache() {
    // This clang edits the header just before each compilation, and undoes that at once if there is a file `undo`.
    let (clang, real) = (scratch().join("clang"), clutch_compiler::Clang::find().unwrap().path());
    Process::new().run(|| {
        let script = format!(
            "#!/bin/sh\ncase \"$*\" in *-emit-llvm-bc*) test -e edit && echo '#define N 2' >n.h;; esac\n\
             '{}' \"$@\"\nstatus=$?\ntest -e undo && grep -q 2 n.h && echo '#define N 1' >n.h\nexit $status\n",
            real.display()
        );
        fs::write(&clang, script).unwrap();
        fs::set_permissions(&clang, fs::Permissions::from_mode(0o755)).unwrap();
    });
    Process::new().env("CLUTCH_CLANG", &clang).with_cl(|cl| {
        std::env::set_current_dir(scratch()).unwrap();
        for (options, marks) in [("-DFIRST", &["edit"][..]), ("-DSECOND", &["edit", "undo"])] {
            fs::write("n.h", "#define N 1\n").unwrap();
            marks.iter().for_each(|mark| fs::write(mark, "").unwrap());
            assert_eq!(evaluate(cl, "#include <n.h>", "N", options), 2);
            marks.iter().for_each(|mark| fs::remove_file(mark).unwrap());
            fs::write("n.h", "#define N 1\n").unwrap();
            assert_eq!(evaluate(cl, "#include <n.h>", "N", options), 1);
        }
    });
}
