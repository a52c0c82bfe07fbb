//! A null Intel GPU, which answers as the kernel's i915 driver would and never runs anything.
//!
//! The program exports `ioctl` and libdrm's functions for finding devices, so Mesa calls these
//! instead. Until [`install`] is called, they hand every call on. The device node is a sparse file
//! in memory, of which each buffer is a range, so Mesa can map buffers without help.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::fs::File;
use std::os::fd::FromRawFd;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, mem, ptr};

pub struct Gpu {
    pub name: &'static str,
    pci_id: u16,
    subslices: u16,
    units_per_subslice: u16,
    is_discrete: bool,
}

pub const GPUS: [Gpu; 5] = [
    Gpu { name: "skl", pci_id: 0x1912, subslices: 3, units_per_subslice: 8, is_discrete: false },
    Gpu { name: "icl", pci_id: 0x8a52, subslices: 8, units_per_subslice: 8, is_discrete: false },
    Gpu { name: "tgl", pci_id: 0x9a49, subslices: 6, units_per_subslice: 16, is_discrete: false },
    Gpu { name: "dg2", pci_id: 0x56a0, subslices: 32, units_per_subslice: 16, is_discrete: true },
    Gpu { name: "lnl", pci_id: 0x64a0, subslices: 8, units_per_subslice: 8, is_discrete: false },
];

const INTEL: u16 = 0x8086;
const REVISION: u8 = 8;
const GIB: u64 = 1 << 30;
/// A buffer's handle is its offset in the node, in these units.
const PAGE: u64 = 1 << 16;

struct Node {
    gpu: &'static Gpu,
    /// The device and inode numbers of the file.
    identity: (u64, u64),
    path: CString,
    next_page: AtomicU64,
    _file: File,
}

static NODE: OnceLock<Node> = OnceLock::new();

pub fn install(gpu: &'static Gpu) -> io::Result<()> {
    // SAFETY: The name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"null-gpu".as_ptr(), 0) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: Nothing else owns the new descriptor.
    let file = unsafe { File::from_raw_fd(descriptor) };
    file.set_len(1024 * GIB)?;
    let metadata = file.metadata()?;
    let (identity, next_page) = ((metadata.dev(), metadata.ino()), AtomicU64::new(1));
    let path = CString::new(format!("/proc/self/fd/{descriptor}"))?;
    NODE.get_or_init(|| Node { gpu, identity, path, next_page, _file: file });
    Ok(())
}

/// libdrm's `drmDevice`, for a device on the PCI bus.
#[repr(C)]
struct DrmDevice {
    nodes: *const [*const c_char; 3],
    available_nodes: c_int,
    bus_type: c_int,
    /// The domain, then a byte each for the bus, the slot and the function.
    address: *const [u16; 3],
    /// The vendor, the device, the subsystem's vendor and device, and the revision.
    ids: *const [u16; 5],
}

/// libdrm's `drmVersion`, whose texts are the name, a date and a description.
#[repr(C)]
struct DrmVersion {
    numbers: [c_int; 3],
    name_length: c_int,
    name: *const c_char,
    other_texts: [usize; 4],
}

fn leak<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

impl Node {
    fn drm_device(&self) -> *mut DrmDevice {
        const RENDER_NODE: c_int = 2;
        leak(DrmDevice {
            nodes: leak([self.path.as_ptr(); 3]),
            available_nodes: 1 << RENDER_NODE,
            bus_type: 0,
            address: leak([0, u16::from_ne_bytes([0, 2]), 0]),
            ids: leak([INTEL, self.gpu.pci_id, 0, 0, u16::from_ne_bytes([REVISION, 0])]),
        })
    }
}

/// Exports functions of libdrm, each with what it does once there is a null device.
macro_rules! in_place_of_libdrm {
    ($($name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)? = |$node:pat_param| $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $ty),*) $(-> $result)? {
            // SAFETY: The caller keeps libdrm's contract, and libdrm is loaded if it is called.
            unsafe {
                let Some($node) = NODE.get() else {
                    type Function = unsafe extern "C" fn($($ty),*) $(-> $result)?;
                    let name = concat!(stringify!($name), "\0").as_bytes();
                    let library = libc::dlopen(c"libdrm.so.2".as_ptr(), libc::RTLD_LAZY);
                    let real = symbol(library, CStr::from_bytes_with_nul_unchecked(name));
                    return mem::transmute::<*mut c_void, Function>(real)($($arg),*);
                };
                $body
            }
        }
    )*};
}

in_place_of_libdrm! {
    drmGetDevice2(descriptor: c_int, flags: u32, device: *mut *mut DrmDevice) -> c_int = |node| {
        device.write(node.drm_device());
        0
    };
    drmGetDevices2(flags: u32, devices: *mut *mut DrmDevice, room: c_int) -> c_int = |node| {
        if !devices.is_null() && room > 0 {
            devices.write(node.drm_device());
        }
        1
    };
    drmGetVersion(descriptor: c_int) -> *mut DrmVersion = |_| {
        let name = c"i915".as_ptr();
        leak(DrmVersion { numbers: [1, 0, 0], name_length: 4, name, other_texts: [0; 4] })
    };
    drmFreeDevice(device: *mut *mut DrmDevice) = |_| {};
    drmFreeDevices(devices: *mut *mut DrmDevice, count: c_int) = |_| {};
    drmFreeVersion(version: *mut DrmVersion) = |_| {};
}

/// # Safety
///
/// `library` is a handle that `dlsym` accepts.
unsafe fn symbol(library: *mut c_void, name: &CStr) -> *mut c_void {
    // SAFETY: See above.
    let address = unsafe { libc::dlsym(library, name.as_ptr()) };
    assert!(!address.is_null(), "no library has {name:?}");
    address
}

/// C declares this as variadic. On Linux, one pointer is passed in the same way either way.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut u8) -> c_int {
    type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;
    // SAFETY: `stat` is plain data, and the caller passes the structure that its request names.
    unsafe {
        let mut status: libc::stat64 = mem::zeroed();
        let is_node = |node: &&Node| {
            libc::fstat64(descriptor, &mut status) == 0
                && (status.st_dev, status.st_ino) == node.identity
        };
        match NODE.get().filter(is_node) {
            Some(node) => node.answer(request as u8, Fields(argument)),
            None => {
                let next = mem::transmute::<*mut c_void, Ioctl>(symbol(libc::RTLD_NEXT, c"ioctl"));
                return next(descriptor, request, argument);
            }
        }
    }
    0
}

/// A structure of `i915_drm.h`, whose fields are reached by their offsets in bytes.
#[derive(Clone, Copy)]
struct Fields(*mut u8);

impl Fields {
    unsafe fn get<T>(self, offset: usize) -> T {
        // SAFETY: The caller knows that there is such a field.
        unsafe { self.0.add(offset).cast::<T>().read_unaligned() }
    }

    unsafe fn set<T>(self, offset: usize, value: T) {
        // SAFETY: Likewise.
        unsafe { self.0.add(offset).cast::<T>().write_unaligned(value) }
    }
}

impl Node {
    /// Fills in the structure of a request. A request that is not listed succeeds and does nothing.
    unsafe fn answer(&self, request: u8, fields: Fields) {
        const GET_PARAMETER: u8 = 0x46;
        const CREATE_BUFFER: u8 = 0x5b;
        const GET_APERTURE: u8 = 0x63;
        const MAP_BUFFER: u8 = 0x64;
        const CREATE_CONTEXT: u8 = 0x6d;
        const GET_CONTEXT_PARAMETER: u8 = 0x74;
        const QUERY: u8 = 0x79;
        const CREATE_BUFFER_WITH_EXTENSIONS: u8 = 0x7c;
        const CREATE_SYNC_OBJECT: u8 = 0xbf;
        const ADDRESS_SPACE_SIZE: u64 = 3;
        const QUERY_ITEM_BYTES: usize = 24;
        // SAFETY: The offsets are those of the kernel's interface, which never changes.
        unsafe {
            match request {
                GET_PARAMETER => {
                    let answer: *mut c_int = fields.get(size_of::<usize>());
                    answer.write(self.gpu.parameter(fields.get(0)));
                }
                CREATE_BUFFER | CREATE_BUFFER_WITH_EXTENSIONS => {
                    let pages = fields.get::<u64>(0).div_ceil(PAGE);
                    fields.set(8, self.next_page.fetch_add(pages, Ordering::Relaxed) as u32);
                }
                MAP_BUFFER => fields.set(8, u64::from(fields.get::<u32>(0)) * PAGE),
                GET_APERTURE => fields.set(0, 4 * GIB),
                GET_CONTEXT_PARAMETER => {
                    fields.set(16, u64::from(fields.get::<u64>(8) == ADDRESS_SPACE_SIZE) << 48)
                }
                CREATE_CONTEXT | CREATE_SYNC_OBJECT => fields.set(0, 1u32),
                QUERY => {
                    let items = fields.get::<u64>(8) as *mut u8;
                    for index in 0..fields.get::<u32>(0) as usize {
                        self.answer_query(Fields(items.add(index * QUERY_ITEM_BYTES)));
                    }
                }
                _ => {}
            }
        }
    }

    /// Gives the length of the reply, and the reply itself if the item has room for it.
    unsafe fn answer_query(&self, item: Fields) {
        // SAFETY: An item holds the question, the room, flags, and the address of that much room.
        unsafe {
            let Some(reply) = self.gpu.reply(item.get(0)) else {
                return item.set(8, -libc::EINVAL);
            };
            if item.get::<i32>(8) >= reply.len() as i32 {
                let room = item.get::<u64>(16) as *mut u8;
                ptr::copy_nonoverlapping(reply.as_ptr(), room, reply.len());
            }
            item.set(8, reply.len() as i32);
        }
    }
}

impl Gpu {
    /// Any other parameter asks whether the kernel has some feature.
    fn parameter(&self, which: c_int) -> c_int {
        const CHIPSET: c_int = 4;
        const CHIPSET_REVISION: c_int = 32;
        const MAPPING_VERSION: c_int = 40;
        const TIMESTAMP_FREQUENCY: c_int = 51;
        const COUNTERS_REVISION: c_int = 54;
        match which {
            CHIPSET => self.pci_id.into(),
            CHIPSET_REVISION => REVISION.into(),
            MAPPING_VERSION => 4,
            TIMESTAMP_FREQUENCY => 12_000_000,
            COUNTERS_REVISION => 0,
            _ => 1,
        }
    }

    fn reply(&self, question: u64) -> Option<Vec<u8>> {
        const TOPOLOGY: u64 = 1;
        const ENGINES: u64 = 2;
        const MEMORY_REGIONS: u64 = 4;
        const GEOMETRY_TOPOLOGY: u64 = 6;
        // A list starts with its length. The first engine, all zeros, is one that renders.
        let list = |items: Vec<Vec<u64>>| {
            let words = [items.len() as u64, 0].into_iter().chain(items.concat());
            words.flat_map(u64::to_le_bytes).collect()
        };
        let region = |class: u64| [&[class, 16 * GIB, 16 * GIB][..], &[0; 8]].concat();
        match question {
            TOPOLOGY | GEOMETRY_TOPOLOGY => Some(self.topology()),
            ENGINES => Some(list(vec![vec![0; 7]])),
            MEMORY_REGIONS => Some(list((0..=self.is_discrete.into()).map(region).collect())),
            _ => None,
        }
    }

    /// A header with counts, offsets and strides, then masks of the slices, subslices and units.
    fn topology(&self) -> Vec<u8> {
        let Gpu { subslices, units_per_subslice: units, .. } = *self;
        let stride = subslices.div_ceil(8);
        let header = [0, 1, subslices, units, 1, stride, 1 + stride, units / 8];
        let mask =
            |bits: u16| (0..bits).step_by(8).map(move |at| u8::MAX >> (8 - (bits - at).min(8)));
        let masks = [1, subslices, subslices * units].into_iter().flat_map(mask);
        header.into_iter().flat_map(u16::to_le_bytes).chain(masks).collect()
    }
}
