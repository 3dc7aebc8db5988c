//! The one content hash, for manifests, case definitions, cubins and history's file names.

use sha2::{Digest, Sha256};

/// The first 8 bytes of SHA-256, in hex. Stored in history, so it can never change.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
