//! What a driver tells about a pipeline, through `VK_KHR_pipeline_executable_properties`.

use std::path::Path;

use ash::vk;

use super::Error;
use super::device::Device;

/// The columns of the table, each with the names that drivers give it. The first name that a driver
/// has is taken, in any case. A driver that does not count cycles is judged by its instructions.
pub const COLUMNS: [(&str, &[&str]); 6] = [
    ("instructions", &["instructions", "instruction count"]),
    (
        "cycles",
        &[
            "cycles",
            "cycle count",
            "inverse throughput",
            "static cycle count",
            "instructions",
            "instruction count",
        ],
    ),
    ("sends", &["sends", "send count", "vmem"]),
    ("loops", &["loops", "loop count"]),
    ("spills", &["spills", "spill count", "spilled vgprs", "spills to memory", "stp count"]),
    ("waves", &["subgroups per simd", "max warps/sm", "max waves per core"]),
];

/// The code for one SIMD width.
pub struct Executable<'d> {
    pub simd: u32,
    device: &'d Device,
    info: vk::PipelineExecutableInfoKHR<'static>,
}

pub fn executables(device: &Device, pipeline: vk::Pipeline) -> Result<Vec<Executable<'_>>, Error> {
    let whole = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: The pipeline is this device's.
    let all = unsafe { device.executables.get_pipeline_executable_properties(&whole)? };
    let executable =
        |(properties, index): (&vk::PipelineExecutablePropertiesKHR, u32)| Executable {
            simd: properties.subgroup_size.max(1),
            device,
            info: vk::PipelineExecutableInfoKHR::default()
                .pipeline(pipeline)
                .executable_index(index),
        };
    Ok(all.iter().zip(0..).map(executable).collect())
}

impl Executable<'_> {
    /// The figure for each column, or 0 if the driver has none.
    pub fn figures(&self) -> Result<[u64; COLUMNS.len()], Error> {
        // SAFETY: The pipeline is alive, and has captured its statistics.
        let all =
            unsafe { self.device.executables.get_pipeline_executable_statistics(&self.info)? };
        let name = |own: &vk::PipelineExecutableStatisticKHR| {
            own.name_as_c_str().unwrap_or_default().to_string_lossy().to_lowercase()
        };
        let find = |wanted: &&str| all.iter().find(|own| name(own) == *wanted).map(count);
        let figures = COLUMNS.map(|(_, names)| names.iter().find_map(find));
        if figures[0].is_none() {
            let names: Vec<String> = all.iter().map(name).collect();
            return Err(Error::NoInstructionCount(names.join(", ")));
        }
        Ok(figures.map(Option::unwrap_or_default))
    }

    /// Writes the driver's NIR to `STEM.nir`, and its last other form to `STEM.simdN.asm`.
    pub fn dump(&self, stem: &Path) -> Result<(), Error> {
        let executables = &self.device.executables;
        // SAFETY: The pipeline is alive, and has captured its code. The first call gives the sizes,
        // and the second fills buffers of those sizes.
        let (forms, texts) = unsafe {
            let mut forms =
                executables.get_pipeline_executable_internal_representations(&self.info)?;
            let mut texts: Vec<Vec<u8>> = forms.iter().map(|own| vec![0; own.data_size]).collect();
            for (form, text) in forms.iter_mut().zip(&mut texts) {
                form.p_data = text.as_mut_ptr().cast();
            }
            let fill = executables.fp().get_pipeline_executable_internal_representations_khr;
            let mut count = forms.len() as u32;
            fill(executables.device(), &self.info, &mut count, forms.as_mut_ptr()).result()?;
            (forms, texts)
        };
        for (form, text) in forms.iter().zip(texts) {
            let is_nir = form.name_as_c_str().unwrap_or_default().to_string_lossy().contains("NIR");
            let extension = if is_nir { "nir".into() } else { format!("simd{}.asm", self.simd) };
            let text = text.strip_suffix(&[0]).unwrap_or(&text);
            std::fs::write(stem.with_added_extension(extension), text)?;
        }
        Ok(())
    }
}

fn count(statistic: &vk::PipelineExecutableStatisticKHR) -> u64 {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: The format says which field of the union is set.
    unsafe {
        match statistic.format {
            Format::BOOL32 => statistic.value.b32.into(),
            Format::INT64 => statistic.value.i64.max(0) as u64,
            Format::FLOAT64 => statistic.value.f64.round() as u64,
            _ => statistic.value.u64,
        }
    }
}
