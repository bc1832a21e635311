//! Through a real `sshd`, on loopback and with keys of its own.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Lab, once_for};
use crate::project::wait_until;

struct Server {
    process: Child,
    folder: TempDir,
}

impl Server {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().display();
        for key in ["host", "user"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]);
            assert!(
                keygen
                    .arg(folder.path().join(key))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let port = address.port();
        let host_key = fs::read_to_string(folder.path().join("host.pub")).unwrap();
        let server = format!(
            "ListenAddress {address}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n\
             AuthenticationMethods publickey\nStrictModes no\nUseDNS no\nUsePAM yes\nPidFile none\n\
             PermitUserRC no\nSetEnv HOME={home}\n"
        );
        let client = format!(
            "HostName 127.0.0.1\nPort {port}\nIdentityFile {home}/user\nIdentitiesOnly yes\n\
             IdentityAgent none\nUserKnownHostsFile {home}/known\nBatchMode yes\n\
             KexAlgorithms curve25519-sha256\n"
        );
        let known = format!("[127.0.0.1]:{port} {host_key}");
        for (name, text) in [("server", server), ("client", client), ("known", known)] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        // Run by root, it needs this folder, which its service would have made.
        let _ = fs::create_dir("/run/sshd");
        let mut sshd = Command::new("/usr/sbin/sshd");
        sshd.args(["-D", "-e", "-f"])
            .arg(folder.path().join("server"));
        let process = sshd
            .stderr(Stdio::null())
            .spawn()
            .expect("sshd is installed");
        let server = Self { process, folder };
        wait_until("sshd listens", || TcpStream::connect(address).is_ok());
        server
    }

    fn lab(&self, names: &[&str]) -> Lab {
        let lab = Lab::new(names);
        let client = self.folder.path().join("client");
        lab.on_connect(&format!(
            r#"echo $$ > "$LAB/ssh-$MACHINE"
            exec ssh -F {client:?} bench env "LAB='$LAB'" MACHINE=$MACHINE "TMPDIR='$TMPDIR'" "$@""#
        ));
        lab
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_killed_worker_and_a_cut_connection_change_nothing() {
    let server = Server::start();
    let faults = [
        once_for(12, "kill -KILL $PPID; sleep 60"),
        once_for(1, r#"kill -KILL $(cat "$LAB/ssh-$MACHINE"); sleep 60"#),
    ];
    let [calm, troubled] = [String::new(), faults.join("\n")].map(|faults| {
        let lab = server.lab(&["a", "b"]);
        lab.on_run(&format!("[ -n \"$SSH_CONNECTION\" ] || exit 1\n{faults}"));
        let ended = lab.tune(&[]).exits(0);
        lab.assert_nothing_is_lost(20);
        wait_until("the workers have cleaned up", || {
            lab.is_empty("tmp-a") && lab.is_empty("tmp-b")
        });
        (ended.json(), lab.words("connections").len())
    });
    assert_eq!(calm.0, troubled.0);
    assert_eq!((calm.1, troubled.1), (2, 4));
}

#[test]
fn arguments_and_bytes_arrive_as_they_are() {
    let server = Server::start();
    let lab = server.lab(&["a"]);
    lab.values(2);
    let words = [
        "a  b", "$HOME", "it's", "\"x\"", "`id`; *", "\\", "\n~.", "é", "",
    ];
    lab.edit(
        r#""run.sh", "{dir}""#,
        &format!(
            r#""run.sh", "{{dir}}", {}"#,
            words.map(|word| format!("{word:?}")).join(", ")
        ),
    );
    lab.write("data.txt", Vec::from_iter((0..=255).cycle().take(300_000)));
    lab.on_run(
        r#"shift; printf '<%s>' "$@" > "$LAB/words"; cmp data.txt "$LAB/data.txt" || exit 1"#,
    );
    lab.tune(&[]).exits(0);
    assert_eq!(
        lab.read("words"),
        words.map(|word| format!("<{word}>")).concat()
    );
}
