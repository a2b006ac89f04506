//! Certificates as operators make them: with the `openssl` command and its defaults.

use std::fs;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::words;

/// Arguments of `openssl req -newkey`.
pub const P256: &str = "ec -pkeyopt ec_paramgen_curve:prime256v1";
pub const RSA: &str = "rsa:2048";

/// A directory in which each NAME has a `NAME.crt` and a `NAME.key`, and is its own common name.
pub struct Certificates(TempDir);

impl Certificates {
    /// The authority `ca`; `server`, which is for 127.0.0.1; and `client`, which has no extensions,
    /// and so is version 1 before OpenSSL 3.2.
    pub fn usual() -> Self {
        let all = Self(TempDir::new().expect("a temporary directory"));
        all.self_sign("ca", "");
        all.issue("server", "ca", P256, "subjectAltName = IP:127.0.0.1");
        all.issue("client", "ca", P256, "");
        all
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// Runs `openssl` in the directory, with arguments that are quoted as for redis-cli.
    pub fn try_openssl(&self, arguments: &str) -> Output {
        let arguments = words::split(arguments).expect("well-formed arguments");
        let arguments = arguments.iter().map(|word| String::from_utf8_lossy(word).into_owned());
        let mut command = Command::new("openssl");
        command.args(arguments).current_dir(&self.0).stdin(Stdio::null());
        command.output().expect("openssl is installed")
    }

    #[track_caller]
    pub fn openssl(&self, arguments: &str) -> String {
        let output = self.try_openssl(arguments);
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "openssl {arguments}: {complaint}");
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// `options` are further ones for `openssl req`, which by default makes an authority.
    #[track_caller]
    pub fn self_sign(&self, name: &str, options: &str) {
        self.openssl(&format!(
            "req -x509 -newkey {P256} -nodes -subj /O=Test/CN={name} -keyout {name}.key \
             -out {name}.crt {options}"
        ));
    }

    /// Makes a key of this `kind`, and a certificate for it that is valid for a day.
    #[track_caller]
    pub fn issue(&self, name: &str, issuer: &str, kind: &str, extensions: &str) {
        self.openssl(&format!(
            "req -newkey {kind} -nodes -subj /O=Test/CN={name} -keyout {name}.key -out {name}.csr"
        ));
        self.sign(name, issuer, 1, extensions);
    }

    /// Makes a new certificate for a key that was issued before.
    #[track_caller]
    pub fn sign(&self, name: &str, issuer: &str, days: u32, extensions: &str) {
        self.write("extensions.cnf", extensions);
        let extensions = if extensions.is_empty() { "" } else { "-extfile extensions.cnf" };
        self.openssl(&format!(
            "x509 -req -in {name}.csr -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial \
             -days {days} -out {name}.crt {extensions}"
        ));
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).expect("the file was made")
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::write(self.path(file), text).expect("the directory is writable");
    }

    /// The flags with which a server shows the certificate `name`, and trusts `ca`.
    pub fn flags(&self, name: &str) -> Vec<String> {
        let files = [("cert", name, "crt"), ("key", name, "key"), ("ca-cert", "ca", "crt")];
        let flag = |(kind, name, ending)| {
            [format!("--tls-{kind}-file"), self.path(&format!("{name}.{ending}"))]
        };
        files.into_iter().flat_map(flag).collect()
    }
}
