//! What `memops record` says when it cannot start, and that it needs no privilege.

mod common;

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use common::process::{Outcome, run};
use common::requirement::available;
use common::{MEMOPS, Sandbox};

/// Runs its arguments with one system call refused, as a container's filter would.
const WITHOUT: &str = r#"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, REFUSED, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
    return execv(argv[1], argv + 1);
}
"#;

#[track_caller]
fn assert_refused(outcome: &Outcome, status: i32, cause: &str, way_out: &str) {
    assert_eq!((outcome.status, outcome.stdout.as_str()), (status, ""), "{}", outcome.stderr);
    let (first, rest) = outcome.stderr.split_once('\n').unwrap();
    assert!(first.starts_with("error: ") && first.contains(cause) && rest.contains(way_out), "{}", outcome.stderr);
}

fn write_program(sandbox: &Sandbox, name: &str, contents: impl AsRef<[u8]>) {
    fs::set_permissions(sandbox.write(name, contents), Permissions::from_mode(0o755)).unwrap();
}

fn elf_header(class: u8, machine: u8) -> Vec<u8> {
    [b"\x7fELF".as_slice(), &[class, 1, 1], &[0; 9], &[2, 0, machine, 0], &[0; 44]].concat()
}

#[test]
fn a_command_that_cannot_run_is_named_and_leaves_no_recording() {
    let sandbox = Sandbox::new();
    sandbox.write("notes", "text");
    write_program(&sandbox, "narrow", elf_header(1, 3));
    write_program(&sandbox, "arm", elf_header(2, 183));
    write_program(&sandbox, "orphan", "#!/no/such/interpreter\n");
    for (command, status, cause, way_out) in [
        ("no-such-command", 127, "not found: no-such-command", "PATH"),
        ("narrow", 127, "not found", "`./`"),
        ("./notes", 126, "not executable", "chmod +x"),
        ("./", 126, "not executable", "give a program"),
        ("./narrow", 126, "32-bit", "x86-64"),
        ("./arm", 126, "another processor", "x86-64"),
        ("./orphan", 126, "cannot run ./orphan", "interpreter"),
    ] {
        assert_refused(&sandbox.memops(&["record", "--", command]), status, cause, way_out);
    }
    assert!(!sandbox.path("memops.data").exists());
}

#[test]
fn a_bad_flag_is_found_before_the_program_starts() {
    let record = |flags: &[&str]| Sandbox::new().memops(&[&["record"], flags, &["--", "echo", "started"]].concat());
    assert_refused(&record(&["-o", "missing/out.data"]), 125, "missing/out.data", "create the folder");
    assert_refused(&record(&["-o", "%q{NO_SUCH_VARIABLE}"]), 125, "NO_SUCH_VARIABLE is not set", "");
    assert_refused(&record(&["--l1", "33K,8"]), 125, "power of two", "--help");
    assert_refused(&record(&["--kernel"]), 125, "--kernel", "--mode sample");
}

#[test]
fn a_forbidden_system_call_is_named_and_the_program_never_starts() {
    let sandbox = Sandbox::new();
    for (call, cause, way_out) in [("ptrace", "cannot attach", "ptrace_scope"), ("shmget", "shared memory", "sample")] {
        let without = sandbox.compile(&format!("cc -DREFUSED=SYS_{call}"), "without.c", WITHOUT);
        let outcome = run(sandbox.command(without).args([MEMOPS, "record", "--", "echo", "started"])).unwrap();
        assert_refused(&outcome, 125, cause, way_out);
    }
}

#[test]
fn an_ordinary_user_records_a_tree_of_processes() {
    if !available(&["setpriv"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("setpriv");
    if sandbox.path(".").metadata().unwrap().uid() == 0 {
        fs::set_permissions(sandbox.path("."), Permissions::from_mode(0o777)).unwrap();
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups"]);
    }
    // The build folder may be closed to that user.
    assert!(run(sandbox.command("cp").args([MEMOPS, "memops"])).unwrap().status == 0);
    let outcome = run(command.args(["./memops", "record", "-q", "--", "sh", "-c", "echo text | cat"])).unwrap();
    assert_eq!((outcome.status, outcome.stdout.as_str(), outcome.stderr.as_str()), (0, "text\n", ""));
    let summary = sandbox.json(&["report"]);
    assert_eq!(summary["complete"], true);
    assert!(summary["processes"].to_string().contains("\"cat\""), "{summary}");
}
