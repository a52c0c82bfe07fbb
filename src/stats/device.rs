//! Choosing a Vulkan device, and opening it with every feature that a shader may use.

use std::ffi::CStr;

use ash::{ext, khr, vk};

use super::Error;

pub enum Wanted<'a> {
    /// The first device that reports statistics and has this text in its name, in any case.
    Named(&'a str),
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    DrivenBy(vk::DriverId),
}

/// It lives until the process ends, so nothing destroys it.
pub struct Device {
    pub vulkan: ash::Device,
    pub executables: khr::pipeline_executable_properties::Device,
    pub limits: vk::PhysicalDeviceLimits,
    /// Whether a graphics stage can be compiled without the others.
    pub has_libraries: bool,
}

struct Description {
    physical: vk::PhysicalDevice,
    properties: vk::PhysicalDeviceProperties,
    driver: vk::DriverId,
    extensions: Vec<vk::ExtensionProperties>,
}

impl Device {
    pub fn open(wanted: &Wanted) -> Result<Device, Error> {
        // SAFETY: The loader is never unloaded, and every structure outlives the call that reads it.
        let (instance, all) = unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load()?));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None).map_err(|_| missing(wanted, &[]))?;
            let all = instance.enumerate_physical_devices().unwrap_or_default();
            (instance, all)
        };
        let all: Vec<Description> = all.into_iter().map(|own| describe(&instance, own)).collect();
        let is_wanted = |found: &&Description| match *wanted {
            Wanted::Named(name) => found.name().to_lowercase().contains(&name.to_lowercase()),
            Wanted::DrivenBy(driver) => found.driver == driver,
        };
        let chosen = all.iter().filter(is_wanted).find(|found| found.is_usable());
        chosen.ok_or_else(|| missing(wanted, &all))?.open(&instance)
    }
}

fn describe(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Description {
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
    // SAFETY: The device belongs to the instance.
    let extensions = unsafe {
        instance.get_physical_device_properties2(physical, &mut properties);
        instance.enumerate_device_extension_properties(physical).unwrap_or_default()
    };
    Description {
        physical,
        properties: properties.properties,
        driver: driver.driver_id,
        extensions,
    }
}

fn missing(wanted: &Wanted, all: &[Description]) -> Error {
    let what = match wanted {
        Wanted::Named("") => "no GPU has a driver that reports statistics".to_owned(),
        Wanted::Named(name) => {
            format!("no GPU called `{name}` has a driver that reports statistics")
        }
        Wanted::DrivenBy(_) => {
            "Mesa's Vulkan driver for that GPU is missing or did not start".into()
        }
    };
    let needs = "Vulkan 1.3 and VK_KHR_pipeline_executable_properties";
    let names: Vec<String> = all.iter().map(Description::name).collect();
    let found = if names.is_empty() { "no device".to_owned() } else { names.join(", ") };
    Error::NoDevice(format!("{what}. That takes {needs}; Vulkan lists {found}"))
}

impl Description {
    fn name(&self) -> String {
        self.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn has(&self, extension: &CStr) -> bool {
        self.extensions.iter().any(|own| own.extension_name_as_c_str() == Ok(extension))
    }

    fn is_usable(&self) -> bool {
        self.properties.api_version >= vk::API_VERSION_1_3
            && self.has(khr::pipeline_executable_properties::NAME)
    }

    fn open(&self, instance: &ash::Instance) -> Result<Device, Error> {
        let has_libraries = self.has(ext::graphics_pipeline_library::NAME);
        let mut extensions = vec![khr::pipeline_executable_properties::NAME.as_ptr()];
        let mut core_11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut core_12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut core_13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
        let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default();
        let mut query = vk::PhysicalDeviceFeatures2::default()
            .push_next(&mut core_11)
            .push_next(&mut core_12)
            .push_next(&mut core_13);
        // SAFETY: The device belongs to the instance, and has Vulkan 1.3.
        unsafe { instance.get_physical_device_features2(self.physical, &mut query) };
        // Bounds checks would be counted as the shader's own instructions.
        let core_10 = query.features.robust_buffer_access(false);
        core_13.robust_image_access = vk::FALSE;
        core_12.buffer_device_address_capture_replay = vk::FALSE;
        [core_11.p_next, core_12.p_next, core_13.p_next] = [std::ptr::null_mut(); 3];
        statistics.pipeline_executable_info = vk::TRUE;
        libraries.graphics_pipeline_library = vk::TRUE;

        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&core_10)
            .push_next(&mut core_11)
            .push_next(&mut core_12)
            .push_next(&mut core_13)
            .push_next(&mut statistics);
        if has_libraries {
            extensions.push(khr::pipeline_library::NAME.as_ptr());
            extensions.push(ext::graphics_pipeline_library::NAME.as_ptr());
            info = info.push_next(&mut libraries);
        }
        let info = info.enabled_extension_names(&extensions);
        // SAFETY: It enables only what the device has.
        let vulkan = unsafe { instance.create_device(self.physical, &info, None)? };
        let executables = khr::pipeline_executable_properties::Device::new(instance, &vulkan);
        Ok(Device { vulkan, executables, limits: self.properties.limits, has_libraries })
    }
}
