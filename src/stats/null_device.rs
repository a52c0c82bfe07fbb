//! Makes a GPU that is not there appear to Mesa, which can then compile for it.
//!
//! Mesa has its own null devices, the `drm-shim` libraries, which must be preloaded. Distributions
//! seldom ship the one for Intel, so this program has [its own](super::i915).

use std::env;
use std::ffi::{CString, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;

use ash::vk::DriverId;

use super::{Error, i915};

/// The NVIDIA generations, each with the number of one of its chips.
const NVIDIA: [(&str, &str); 3] = [("turing", "162"), ("ampere", "172"), ("ada", "192")];

/// Installs the null device for a GPU, and returns the driver that will take it. It may start the
/// process anew. It changes the environment, so it must run before any thread is started.
pub fn install(gpu: &str) -> Result<DriverId, Error> {
    let nvidia = NVIDIA.iter().find(|(name, _)| *name == gpu);
    let adreno = gpu.strip_prefix('a').filter(|number| number.parse::<u16>().is_ok());
    let (driver, manifest) = if let Some(gpu) = i915::GPUS.iter().find(|own| own.name == gpu) {
        i915::install(gpu)?;
        (DriverId::INTEL_OPEN_SOURCE_MESA, "intel_icd*")
    } else if gpu.starts_with("navi") || gpu.starts_with("gfx") {
        preload("amdgpu", "AMDGPU_GPU_ID", gpu)?;
        (DriverId::MESA_RADV, "radeon_icd*")
    } else if let Some((_, chip)) = nvidia {
        preload("nouveau", "NOUVEAU_CHIPSET", chip)?;
        (DriverId::MESA_NVK, "nouveau_icd*")
    } else if let Some(number) = adreno {
        preload("freedreno", "FD_GPU_ID", number)?;
        (DriverId::MESA_TURNIP, "freedreno_icd*")
    } else {
        let named = i915::GPUS.iter().map(|own| own.name).chain(NVIDIA.map(|(name, _)| name));
        let known = named.chain(["navi21", "gfx1201", "a740"]);
        return Err(Error::NoDevice(eggshade::UnknownName::new("GPU", gpu, known).to_string()));
    };
    set("VK_LOADER_DRIVERS_SELECT", manifest);
    // A layer that chooses a GPU would look for a display, and a cache would only fill the disk.
    set("NODEVICE_SELECT", "1");
    set("MESA_SHADER_CACHE_DISABLE", "true");
    set("VK_ENABLE_PIPELINE_CACHE", "false");
    Ok(driver)
}

fn set(variable: &str, value: &str) {
    // SAFETY: The process has one thread.
    unsafe { env::set_var(variable, value) };
}

/// Returns once the shim for a kernel driver is loaded, with its GPU named in `variable`.
fn preload(kernel_driver: &str, variable: &str, gpu: &str) -> Result<(), Error> {
    set(variable, gpu);
    let shim = format!("lib{kernel_driver}_noop_drm_shim.so");
    let name = CString::new(&*shim).expect("the name has no NUL");
    // SAFETY: With `RTLD_NOLOAD`, no code is loaded or run.
    if !unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null() {
        return Ok(());
    }
    let others = env::var_os("LD_PRELOAD").unwrap_or_default();
    if others.to_string_lossy().contains(&shim) {
        let remedy = "install Mesa's drm-shim, or add its folder to LD_LIBRARY_PATH";
        return Err(Error::NoDevice(format!("this GPU needs {shim}: {remedy}")));
    }
    let preloads: OsString = [shim.into(), others].join(" ".as_ref());
    let mut again = Command::new(env::current_exe()?);
    Err(again.args(env::args_os().skip(1)).env("LD_PRELOAD", preloads).exec().into())
}
