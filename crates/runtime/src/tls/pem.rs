//! Certificates and keys, from the files that the settings name. Errors leave out the file's name.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use pkcs8::{EncryptedPrivateKeyInfo, SecretDocument};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};

/// A system's whole bundle of authorities takes a quarter of a megabyte.
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES_IN_DIRECTORY: usize = 4096;

const CONVERT: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes256`";

/// The file's lines, without the marks and spaces that editors and templates add.
fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    // Opening a pipe could wait for ever.
    if !fs::metadata(path).map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a regular file".into());
    }
    (File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MB", MAX_FILE_BYTES >> 20));
    }
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

/// At least one.
pub(super) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let text = read(path)?;
    match CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err("it holds no certificate in PEM".into()),
        Ok(found) => Ok(found),
        Err(_) => Err("its PEM is damaged or cut short".into()),
    }
}

/// The files that OpenSSL would trust in a directory: those named as by `openssl rehash`.
pub(super) fn hashed_files(directory: &Path) -> Result<Vec<PathBuf>, String> {
    let is_hashed = |name: &str| {
        name.split_once('.').is_some_and(|(hash, number)| {
            hash.len() == 8
                && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
                && number.parse::<u32>().is_ok()
        })
    };
    let mut files = Vec::new();
    for (index, entry) in fs::read_dir(directory).map_err(|error| error.to_string())?.enumerate() {
        if index == MAX_FILES_IN_DIRECTORY {
            return Err(format!("it has more than {MAX_FILES_IN_DIRECTORY} entries"));
        }
        let entry = entry.map_err(|error| error.to_string())?;
        // A link outlives a certificate that was removed.
        if entry.file_name().to_str().is_some_and(is_hashed) && entry.path().exists() {
            files.push(entry.path());
        }
    }
    Ok(files)
}

pub(super) fn key(path: &Path, pass: Option<&[u8]>) -> Result<PrivateKeyDer<'static>, String> {
    const BEGIN: &str = "-----BEGIN ENCRYPTED PRIVATE KEY-----\n";
    const END: &str = "-----END ENCRYPTED PRIVATE KEY-----\n";
    let text = read(path)?;
    if text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(format!("it is encrypted in OpenSSL's traditional way; {CONVERT}"));
    }
    let Some((_, rest)) = text.split_once(BEGIN) else {
        return PrivateKeyDer::from_pem_slice(text.as_bytes())
            .or(Err("it holds no whole private key in PEM".into()));
    };
    let pass = pass.ok_or("it is encrypted, and no passphrase is set for it")?;
    let section = rest.split_once(END).map(|(body, _)| [BEGIN, body, END].concat());
    let (_, document) = (section.as_deref().and_then(|pem| SecretDocument::from_pem(pem).ok()))
        .ok_or("its PEM is damaged or cut short")?;
    let unknown = || format!("its encryption is not supported; {CONVERT}");
    let sealed = EncryptedPrivateKeyInfo::try_from(document.as_bytes()).map_err(|_| unknown())?;
    match sealed.decrypt(pass) {
        Ok(key) => Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into()),
        Err(pkcs8::Error::EncryptedPrivateKey(
            pkcs8::pkcs5::Error::UnsupportedAlgorithm { .. }
            | pkcs8::pkcs5::Error::NoPbes1CryptSupport,
        )) => Err(unknown()),
        Err(_) => Err("the passphrase is wrong".into()),
    }
}
