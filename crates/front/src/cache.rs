//! The disk cache: results of compilation, kept by a hash of all that they depend on.
//!
//! The cache is disposable, so every failure here is a miss. An entry is one file that is renamed into place whole and
//! carries a checksum, which is all that processes need to share the folder without locks. Entries are spread over
//! [`SHARDS`] folders that each hold an equal share of the size limit, so a store looks at one small folder only.

use std::fs::{self, DirBuilder, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use clutch_settings as settings;
use serde::Serialize;
use serde::de::DeserializeOwned;

const SHARDS: u8 = 16;
/// Every store lists its shard, so small entries must not pile up there.
const MAX_SHARD_ENTRIES: usize = 512;
const DEFAULT_MEBIBYTES: u64 = 512;

/// The name of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key([u8; blake3::OUT_LEN]);

impl Key {
    /// The key of a result of kind `kind` that depends on nothing but `inputs` and this build of Clutch.
    pub fn new(kind: &str, inputs: &impl Hash) -> Key {
        struct Wide(blake3::Hasher);
        impl Hasher for Wide {
            fn write(&mut self, bytes: &[u8]) {
                self.0.update(bytes);
            }
            fn finish(&self) -> u64 {
                u64::from_le_bytes(std::array::from_fn(|index| self.0.finalize().as_bytes()[index]))
            }
        }
        let mut hasher = Wide(blake3::Hasher::new());
        (kind, inputs).hash(&mut hasher);
        Key(hasher.0.finalize().into())
    }
}

/// The cached value for `key`; or else the result of `make`, which is stored if it is a success.
pub fn get_or_make<T, E>(key: Key, make: impl FnOnce() -> Result<T, E>) -> Result<T, E>
where
    T: Serialize + DeserializeOwned,
{
    get_or_make_if(key, make, || true)
}

/// Like [`get_or_make`], but stores a new value only if `key` still describes its inputs, which `is_current` tells.
pub(crate) fn get_or_make_if<T, E>(
    key: Key,
    make: impl FnOnce() -> Result<T, E>,
    is_current: impl FnOnce() -> bool,
) -> Result<T, E>
where
    T: Serialize + DeserializeOwned,
{
    let Some((cache, build)) = shared() else { return make() };
    let key = Key::new("build", &(key, build));
    if let Some(value) = cache.load(key).and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
        return Ok(value);
    }
    let value = make()?;
    if is_current() {
        store(cache, key, &value);
    }
    Ok(value)
}

/// Stores `value`, in place of any that `key` has.
pub fn put(key: Key, value: &impl Serialize) {
    if let Some((cache, build)) = shared() {
        store(cache, Key::new("build", &(key, build)), value);
    }
}

fn store(cache: &Cache, key: Key, value: &impl Serialize) {
    if let Err(error) = postcard::to_stdvec(value).map_err(io::Error::other).and_then(|bytes| cache.store(key, &bytes))
    {
        tracing::info!("cannot write to the cache in {}: {error}", cache.folder.display());
    }
}

/// Whether [`get_or_make`] keeps anything.
pub fn is_enabled() -> bool {
    shared().is_some()
}

/// What changes when the file at `path` is replaced or edited.
pub(crate) fn file_identity(path: &Path) -> Option<Key> {
    let file = fs::metadata(path).ok()?;
    Some(Key::new("file", &(path, file.len(), file.ino(), file.ctime(), file.ctime_nsec())))
}

/// The user's cache, and the identity of this build of Clutch.
fn shared() -> Option<&'static (Cache, Key)> {
    static SHARED: OnceLock<Option<(Cache, Key)>> = OnceLock::new();
    let open = || {
        let limit = settings::CACHE_SIZE.parse().unwrap_or(DEFAULT_MEBIBYTES).saturating_mul(1 << 20);
        let standard = || {
            let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            Some(base.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("clutch"))
        };
        let folder = settings::CACHE_DIR.raw().map(PathBuf::from).or_else(standard).filter(|_| limit > 0)?;
        Some((Cache { folder: std::path::absolute(folder).ok()?, limit }, file_identity(&own_file()?)?))
    };
    SHARED.get_or_init(open).as_ref()
}

/// The library or executable that holds this code.
fn own_file() -> Option<PathBuf> {
    let address = own_file as *const () as usize;
    let maps = fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then_some(&line[line.find('/')?..]).map(PathBuf::from)
    })
}

struct Cache {
    folder: PathBuf,
    /// The most bytes that all entries may take.
    limit: u64,
}

impl Cache {
    fn shard(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:x}", key.0[0] % SHARDS))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.shard(key).join(blake3::Hash::from(key.0).to_hex().as_str())
    }

    fn load(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.path(key)).ok()?;
        let (mut checksum, mut bytes) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum).ok()?;
        (&file).take(self.limit).read_to_end(&mut bytes).ok()?;
        // The time orders entries for eviction. A read-only cache is still of use without it.
        let _ = file.set_modified(SystemTime::now());
        (blake3::keyed_hash(&key.0, &bytes) == checksum).then_some(bytes)
    }

    fn store(&self, key: Key, bytes: &[u8]) -> io::Result<()> {
        let Some(room) = (self.limit / u64::from(SHARDS)).checked_sub((bytes.len() + blake3::OUT_LEN) as u64) else {
            return Ok(());
        };
        let shard = self.shard(key);
        DirBuilder::new().recursive(true).mode(0o700).create(&shard)?;
        evict(&shard, room)?;
        let mut file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(&shard)?;
        file.write_all(blake3::keyed_hash(&key.0, bytes).as_bytes())?;
        file.write_all(bytes)?;
        file.persist(self.path(key))?;
        Ok(())
    }
}

/// How the name of an entry starts while it is being written.
const PARTIAL: &str = ".partial-";

/// Removes the least recently used entries of `shard` until the rest fit in `room` bytes, and one more may join.
fn evict(shard: &Path, room: u64) -> io::Result<()> {
    // The user may have named a folder that holds other files too.
    let is_ours = |name: &str| name.starts_with(PARTIAL) || blake3::Hash::from_hex(name).is_ok();
    let mut entries: Vec<_> = fs::read_dir(shard)?
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(is_ours))
        .filter_map(|entry| entry.metadata().ok().map(|file| (file.modified().ok(), file.len(), entry.path())))
        .collect();
    entries.sort_unstable();
    let mut total = 0;
    for (count, (_, bytes, path)) in (1..).zip(entries.iter().rev()) {
        total += bytes;
        if total > room || count >= MAX_SHARD_ENTRIES {
            // Another process may have been quicker.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache(limit: u64) -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().join("a cache"), limit };
        (folder, cache)
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let (_folder, cache) = cache(1 << 20);
        let (key, other) = (Key([1; 32]), Key([17; 32]));
        cache.store(key, b"value").unwrap();
        assert_eq!(cache.load(key).unwrap(), b"value");
        let whole = fs::read(cache.path(key)).unwrap();
        fs::write(cache.path(other), &whole).unwrap();
        assert_eq!(cache.load(other), None);
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(cache.path(key), damaged).unwrap();
                assert_eq!(cache.load(key), None);
            }
        }
    }

    #[test]
    fn the_least_recently_used_entry_makes_room() {
        let (_folder, cache) = cache(u64::from(SHARDS) * 300);
        let [used, idle, new] = [0, SHARDS, 2 * SHARDS].map(|byte| Key([byte; 32]));
        for (key, age) in [(used, 200), (idle, 100)] {
            cache.store(key, &[0; 100]).unwrap();
            File::open(cache.path(key)).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        let foreign = cache.shard(used).join("notes.txt");
        fs::write(&foreign, [0; 1000]).unwrap();
        cache.load(used).unwrap();
        cache.store(new, &[0; 100]).unwrap();
        assert_eq!([used, idle, new].map(|key| cache.load(key).is_some()), [true, false, true]);
        assert!(foreign.exists());
    }

    #[test]
    fn small_entries_do_not_pile_up() {
        let (_folder, cache) = cache(1 << 30);
        let shard = cache.shard(Key([0; 32]));
        fs::create_dir_all(&shard).unwrap();
        for index in 0..2 * MAX_SHARD_ENTRIES {
            fs::write(shard.join(format!("{index:064x}")), b"old").unwrap();
        }
        cache.store(Key([SHARDS; 32]), b"new").unwrap();
        assert_eq!(fs::read_dir(shard).unwrap().count(), MAX_SHARD_ENTRIES);
    }

    #[test]
    fn racing_writers_leave_whole_entries() {
        let (_folder, cache) = cache(1 << 24);
        let key = Key([0; 32]);
        std::thread::scope(|scope| {
            for writer in 0..4 {
                let cache = &cache;
                scope.spawn(move || {
                    for _ in 0..20 {
                        cache.store(key, &[writer; 20_000]).unwrap();
                        let bytes = cache.load(key).unwrap();
                        assert_eq!(bytes, [bytes[0]; 20_000]);
                    }
                });
            }
        });
    }

    #[test]
    fn the_running_build_is_found() {
        assert_eq!(own_file().unwrap(), std::env::current_exe().unwrap());
    }
}
