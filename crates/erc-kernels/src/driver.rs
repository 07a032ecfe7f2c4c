//! Finds the GPUs through NVIDIA's driver, and says why one cannot be used.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;

use anyhow::{Context, Result, anyhow, ensure};
use libloading::Library;
use libloading::os::unix::{Library as UnixLibrary, RTLD_GLOBAL, RTLD_LAZY};

const DRIVER_LIBRARY: &str = "libcuda.so.1";
/// What libtorch was built for, as the driver counts versions.
const CUDA_VERSION: c_int = 13_000;
const MIN_CAPABILITY: (c_int, c_int) = (7, 5);
/// The first with bf16 units, TF32 and flash attention.
const AMPERE: (c_int, c_int) = (8, 0);

const CUDA_ERROR_STUB_LIBRARY: c_int = 34;
const CUDA_ERROR_NO_DEVICE: c_int = 100;
const ATTRIBUTE_CAPABILITY_MAJOR: c_int = 75;
const ATTRIBUTE_CAPABILITY_MINOR: c_int = 76;

/// Calls a C function that returns 0 for success, and gives its status.
macro_rules! call_function {
    ($library:expr, $name:literal($($argument:expr => $type:ty),*)) => {
        // SAFETY: the types are those of NVIDIA's header, and pointers are to live buffers of the
        // sizes given.
        unsafe {
            let function = $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name);
            function.map(|function| function($($argument),*)).context($name)
        }
    };
}

/// NVIDIA's driver, with the GPUs that this process may see.
pub struct Driver {
    /// The latest version of CUDA that it supports, such as 13,000 for 13.0.
    cuda_version: c_int,
    /// In CUDA's order.
    pub gpus: Vec<Gpu>,
}

/// One card.
pub struct Gpu {
    /// Counted among the visible ones.
    pub index: usize,
    name: String,
    capability: (c_int, c_int),
    /// In bytes.
    total_memory: usize,
    bus_id: [u8; 32],
}

fn check_status(status: c_int) -> Result<()> {
    ensure!(
        status == 0,
        "NVIDIA's driver gave error {status}: check that `nvidia-smi` works, and reboot if the \
         driver was just updated"
    );
    Ok(())
}

impl Driver {
    /// Whether the machine has the driver, which is much quicker to tell than to [find](Self::find) it.
    pub fn is_installed() -> bool {
        // SAFETY: loading the driver's library starts nothing.
        unsafe { Library::new(DRIVER_LIBRARY) }.is_ok()
    }

    /// `None` on a machine without the driver or without a visible GPU. It takes no GPU memory.
    pub fn find() -> Result<Option<Self>> {
        // SAFETY: loading the driver's library starts nothing.
        let Ok(library) = (unsafe { Library::new(DRIVER_LIBRARY) }) else {
            return Ok(None);
        };
        // An initialised driver has threads, and so cannot be unloaded.
        let library = &*Box::leak(Box::new(library));
        match call_function!(library, "cuInit"(0 => u32))? {
            CUDA_ERROR_NO_DEVICE | CUDA_ERROR_STUB_LIBRARY => return Ok(None),
            status => check_status(status)?,
        }
        let (mut cuda_version, mut count) = (0, 0);
        check_status(
            call_function!(library, "cuDriverGetVersion"(&mut cuda_version => *mut c_int))?,
        )?;
        check_status(call_function!(library, "cuDeviceGetCount"(&mut count => *mut c_int))?)?;
        let gpus = (0..count).map(|index| Gpu::query(library, index));
        Ok(Some(Self {
            cuda_version,
            gpus: gpus.collect::<Result<_>>()?,
        }))
    }

    /// Loads libtorch's CUDA operations, or says why they cannot run.
    pub fn load_operations(&self) -> Result<()> {
        ensure!(
            self.cuda_version >= CUDA_VERSION,
            "{self}, and libtorch needs CUDA 13.0: install version 580 or later of the driver"
        );
        // The linker drops this library, since no symbol of it is named.
        // SAFETY: loading it only registers libtorch's CUDA operations.
        let library =
            unsafe { UnixLibrary::open(Some("libtorch_cuda.so"), RTLD_LAZY | RTLD_GLOBAL) };
        library.map(std::mem::forget).map_err(|error| {
            anyhow!(
                "libtorch's CUDA library cannot be loaded ({:#}): run `cargo xtask setup --cuda`, \
                 or build against the CUDA 13 wheel of PyTorch",
                anyhow::Error::from(error)
            )
        })
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = (self.cuda_version / 1000, self.cuda_version % 1000 / 10);
        write!(formatter, "NVIDIA's driver supports CUDA {major}.{minor}")
    }
}

impl Gpu {
    fn query(library: &Library, index: c_int) -> Result<Self> {
        let (mut handle, mut total_memory, mut capability) = (0, 0, (0, 0));
        let (mut name, mut bus_id) = ([0u8; 256], [0u8; 32]);
        check_status(
            call_function!(library, "cuDeviceGet"(&mut handle => *mut c_int, index => c_int))?,
        )?;
        for (value, attribute) in [
            (&mut capability.0, ATTRIBUTE_CAPABILITY_MAJOR),
            (&mut capability.1, ATTRIBUTE_CAPABILITY_MINOR),
        ] {
            check_status(call_function!(library, "cuDeviceGetAttribute"(
                value => *mut c_int, attribute => c_int, handle => c_int
            ))?)?;
        }
        check_status(call_function!(library, "cuDeviceGetName"(
            name.as_mut_ptr().cast() => *mut c_char, name.len() as c_int => c_int, handle => c_int
        ))?)?;
        check_status(call_function!(library, "cuDeviceGetPCIBusId"(
            bus_id.as_mut_ptr().cast() => *mut c_char, bus_id.len() as c_int - 1 => c_int, handle => c_int
        ))?)?;
        check_status(call_function!(library, "cuDeviceTotalMem_v2"(
            &mut total_memory => *mut usize, handle => c_int
        ))?)?;
        Ok(Self {
            index: index as usize,
            name: CStr::from_bytes_until_nul(&name)?.to_string_lossy().into(),
            capability,
            total_memory,
            bus_id,
        })
    }

    /// Fails if libtorch has no kernels for this card.
    pub fn check_capability(&self) -> Result<()> {
        ensure!(
            self.capability >= MIN_CAPABILITY,
            "{self} is too old for libtorch, which needs compute capability 7.5 or later: use \
             another GPU, or --devices cpu"
        );
        Ok(())
    }

    pub(crate) fn is_ampere_or_later(&self) -> bool {
        self.capability >= AMPERE
    }

    /// The bytes that no process holds, or all of them where the management library is absent.
    pub fn query_free_memory(&self) -> usize {
        let query = || {
            // SAFETY: loading the management library starts nothing.
            let library = &*Box::leak(Box::new(unsafe { Library::new("libnvidia-ml.so.1") }?));
            // Total, free and used bytes.
            let (mut handle, mut memory) = (std::ptr::null_mut(), [0u64; 3]);
            check_status(call_function!(library, "nvmlInit_v2"())?)?;
            check_status(call_function!(library, "nvmlDeviceGetHandleByPciBusId_v2"(
                self.bus_id.as_ptr().cast() => *const c_char, &mut handle => *mut *mut c_void
            ))?)?;
            check_status(call_function!(library, "nvmlDeviceGetMemoryInfo"(
                handle => *mut c_void, memory.as_mut_ptr() => *mut u64
            ))?)?;
            anyhow::Ok(memory[1] as usize)
        };
        query().map_or(self.total_memory, |free| free.min(self.total_memory))
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (index, name, (major, minor)) = (self.index, &self.name, self.capability);
        let gibibytes = self.total_memory as f64 / f64::from(1 << 30);
        write!(
            formatter,
            "GPU {index} ({name}, compute capability {major}.{minor}, {gibibytes:.0} GiB)"
        )
    }
}

/// GPU number `index`, ready for libtorch. One that cannot be used is an error that says why.
pub fn open_gpu(index: usize) -> Result<Gpu> {
    let mut driver = Driver::find()?
        .with_context(|| format!("there is no GPU {index}: none is visible; use --devices cpu"))?;
    ensure!(
        index < driver.gpus.len(),
        "there is no GPU {index}; choose from 0 to {}",
        driver.gpus.len().saturating_sub(1)
    );
    driver.gpus[index].check_capability()?;
    driver.load_operations()?;
    Ok(driver.gpus.swap_remove(index))
}
