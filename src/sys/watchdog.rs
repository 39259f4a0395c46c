//! A second process that ends a command if mwa is killed and cannot.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Its input ends only when mwa does. The ps of macOS shows no sessions, so descendants count too.
const SCRIPT: &str = r#"
read -r session || exit
read -r
groups=$(ps -A -o pid= -o ppid= -o pgid= -o sess= | awk -v session="$session" '
    { parent[$1] = $2; group[$1] = $3; if ($3 == session || $4 == session) member[$1] = 1 }
    END {
        for (pid in parent)
            for (up = pid; up in parent && up > 1; up = parent[up])
                if (up in member) { print -group[pid]; break }
    }')
kill -TERM -- "-$session" $groups
sleep 0.5
kill -KILL -- "-$session" $groups
"#;

/// Dropping it calls it off.
pub(super) struct Watchdog(Child);

impl Watchdog {
    pub fn start(bash: &Path) -> io::Result<Self> {
        let mut command = Command::new(bash);
        command.args(["-c", SCRIPT]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.current_dir("/").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // A harness kills mwa's whole process group.
        command.process_group(0).spawn().map(Self)
    }

    pub fn watch(&mut self, session: i32) -> io::Result<()> {
        self.0.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{session}\n").as_bytes())
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
