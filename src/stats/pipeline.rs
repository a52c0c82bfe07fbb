//! Compiling one entry point, in a pipeline whose layout is made from its module.

use ash::vk;

use super::Error;
use super::device::Device;
use super::interface::{Entry, Interface};

/// The most colour attachments that a fragment shader is given.
const ATTACHMENTS: u32 = 8;

/// A pipeline, and the objects that it was made from.
pub struct Pipeline<'d> {
    pub handle: vk::Pipeline,
    device: &'d Device,
    module: vk::ShaderModule,
    sets: Vec<vk::DescriptorSetLayout>,
    layout: vk::PipelineLayout,
}

impl<'d> Pipeline<'d> {
    pub fn compile(
        device: &'d Device,
        interface: &Interface,
        entry: &Entry,
        keeps_code: bool,
    ) -> Result<Pipeline<'d>, Error> {
        let (handle, module, sets, layout) = Default::default();
        let mut pipeline = Pipeline { handle, device, module, sets, layout };
        pipeline.create_layout(interface)?;
        let code = vk::ShaderModuleCreateInfo::default().code(&interface.words);
        // SAFETY: An invalid module may crash the driver, which is why this is a separate process.
        pipeline.module = unsafe { device.vulkan.create_shader_module(&code, None)? };
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(entry.stage)
            .module(pipeline.module)
            .name(&entry.name);
        let mut flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        if keeps_code {
            flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        pipeline.handle = match entry.stage {
            vk::ShaderStageFlags::COMPUTE => pipeline.compute(stage, flags)?,
            _ if device.has_libraries => pipeline.graphics(stage, flags)?,
            _ => return Err(Error::Module("the driver lacks VK_EXT_graphics_pipeline_library")),
        };
        Ok(pipeline)
    }

    fn create_layout(&mut self, interface: &Interface) -> Result<(), Error> {
        let Device { vulkan, limits, .. } = self.device;
        let last = interface.descriptors.keys().next_back().map_or(0, |&(set, _)| set);
        if last >= limits.max_bound_descriptor_sets {
            return Err(Error::Module("it has more descriptor sets than the device"));
        }
        for set in 0..=last {
            let descriptors = interface.descriptors.range((set, 0)..=(set, u32::MAX));
            let bindings = descriptors.map(|(&(_, binding), descriptor)| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding)
                    .descriptor_type(descriptor.kind)
                    .descriptor_count(descriptor.count)
                    .stage_flags(vk::ShaderStageFlags::ALL)
            });
            let bindings: Vec<_> = bindings.collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: The bindings outlive the call.
            self.sets.push(unsafe { vulkan.create_descriptor_set_layout(&info, None)? });
        }
        let constants = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::ALL)
            .size(limits.max_push_constants_size)];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&self.sets)
            .push_constant_ranges(&constants);
        // SAFETY: The sets are this device's.
        self.layout = unsafe { vulkan.create_pipeline_layout(&info, None)? };
        Ok(())
    }

    fn compute(
        &self,
        stage: vk::PipelineShaderStageCreateInfo,
        flags: vk::PipelineCreateFlags,
    ) -> Result<vk::Pipeline, vk::Result> {
        let info =
            vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(self.layout);
        let (vulkan, cache) = (&self.device.vulkan, vk::PipelineCache::null());
        // SAFETY: The module and the layout are this device's.
        let made = unsafe { vulkan.create_compute_pipelines(cache, &[info], None) };
        Ok(made.map_err(|(_, error)| error)?[0])
    }

    /// A pipeline library, which lets one graphics stage compile without the others.
    fn graphics(
        &self,
        stage: vk::PipelineShaderStageCreateInfo,
        flags: vk::PipelineCreateFlags,
    ) -> Result<vk::Pipeline, vk::Result> {
        use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
        let mut library =
            vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(match stage.stage {
                vk::ShaderStageFlags::VERTEX => Parts::PRE_RASTERIZATION_SHADERS,
                _ => Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE,
            });
        let attachments = ATTACHMENTS.min(self.device.limits.max_color_attachments) as usize;
        let formats = vec![vk::Format::R32G32B32A32_SFLOAT; attachments];
        let mut rendering =
            vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
        let opaque = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        let blends = vec![opaque; attachments];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default();
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let stages = [stage];
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(flags | vk::PipelineCreateFlags::LIBRARY_KHR)
            .stages(&stages)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(self.layout)
            .push_next(&mut rendering)
            .push_next(&mut library);
        let (vulkan, cache) = (&self.device.vulkan, vk::PipelineCache::null());
        // SAFETY: The module and the layout are this device's, and the state outlives the call.
        let made = unsafe { vulkan.create_graphics_pipelines(cache, &[info], None) };
        Ok(made.map_err(|(_, error)| error)?[0])
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        let vulkan = &self.device.vulkan;
        // SAFETY: Each handle is null or this pipeline's own, and no command has used it.
        unsafe {
            vulkan.destroy_pipeline(self.handle, None);
            vulkan.destroy_shader_module(self.module, None);
            vulkan.destroy_pipeline_layout(self.layout, None);
            self.sets.iter().for_each(|&set| vulkan.destroy_descriptor_set_layout(set, None));
        }
    }
}
