/* Runs a compute or a vertex shader on lavapipe, for 64 invocations.
 *
 *     run comp|vert MODULE.spv... < INPUTS
 *
 * INPUTS is cut into pieces of 8 KiB, and each module runs once on each piece. Binding 0 is a storage
 * buffer that holds the piece. Binding 1 is one that starts as zeros, and is printed after each run,
 * a word per line in hex. The piece is also the uniform buffer at binding 2, its second half is the one
 * at binding 3, and it starts with the push constants. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

enum { INVOCATIONS = 64, BUFFER_BYTES = 1 << 13, PUSH_BYTES = 128, MAX_INPUTS = 16, MODULE_BYTES = 1 << 20 };

#define NEW(type, tag, ...) (&(Vk##type){.sType = VK_STRUCTURE_TYPE_##tag, __VA_ARGS__})
#define MUST(call) ((call) == VK_SUCCESS ? (void)0 : fail(#call))

static VkDevice device;

static void fail(const char *what)
{
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
}

static VkPhysicalDevice find_lavapipe(void)
{
    VkInstance instance;
    VkPhysicalDevice all[16];
    uint32_t count = 16;
    MUST(vkCreateInstance(NEW(InstanceCreateInfo, INSTANCE_CREATE_INFO,
                              .pApplicationInfo = NEW(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)),
                          NULL, &instance));
    MUST(vkEnumeratePhysicalDevices(instance, &count, all));
    for (uint32_t i = 0; i < count; i++) {
        VkPhysicalDeviceProperties properties;
        vkGetPhysicalDeviceProperties(all[i], &properties);
        if (strstr(properties.deviceName, "llvmpipe"))
            return all[i];
    }
    fail("finding lavapipe (Debian's mesa-vulkan-drivers)");
    return NULL;
}

static void open_device(void)
{
    VkPhysicalDevice physical = find_lavapipe();
    /* Every feature that it has is turned on. */
    void *newest = NEW(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
    void *newer = NEW(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = newest);
    VkPhysicalDeviceFeatures2 *features = NEW(PhysicalDeviceFeatures2, PHYSICAL_DEVICE_FEATURES_2, .pNext = newer);
    vkGetPhysicalDeviceFeatures2(physical, features);
    MUST(vkCreateDevice(physical,
                        NEW(DeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
                            .pQueueCreateInfos = NEW(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                                     .pQueuePriorities = &(float){1})),
                        NULL, &device));
}

/* Lavapipe has one kind of memory, which the host can map. */
static uint32_t *bind_buffer(VkDescriptorSet set, VkDescriptorSetLayoutBinding binding)
{
    VkDescriptorBufferInfo buffer = {.range = BUFFER_BYTES};
    VkDeviceMemory memory;
    void *words;
    MUST(vkCreateBuffer(device, NEW(BufferCreateInfo, BUFFER_CREATE_INFO, .size = BUFFER_BYTES,
                                    .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
                        NULL, &buffer.buffer));
    MUST(vkAllocateMemory(device, NEW(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = BUFFER_BYTES), NULL, &memory));
    MUST(vkBindBufferMemory(device, buffer.buffer, memory, 0));
    MUST(vkMapMemory(device, memory, 0, BUFFER_BYTES, 0, &words));
    vkUpdateDescriptorSets(device, 1,
                           NEW(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, .dstSet = set, .dstBinding = binding.binding, .descriptorCount = 1,
                               .descriptorType = binding.descriptorType, .pBufferInfo = &buffer),
                           0, NULL);
    return words;
}

static VkPipeline create_pipeline(const char *path, int is_vertex, VkPipelineLayout layout)
{
    static uint32_t code[MODULE_BYTES / 4];
    FILE *file = fopen(path, "rb");
    if (!file)
        fail(path);
    VkPipelineShaderStageCreateInfo *stage = NEW(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .pName = "main",
                                                 .stage = is_vertex ? VK_SHADER_STAGE_VERTEX_BIT : VK_SHADER_STAGE_COMPUTE_BIT);
    size_t size = fread(code, 1, sizeof code, file);
    MUST(vkCreateShaderModule(device, NEW(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code), NULL,
                              &stage->module));
    VkPipeline pipeline;
    if (!is_vertex) {
        MUST(vkCreateComputePipelines(device, NULL, 1, NEW(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .stage = *stage, .layout = layout),
                                      NULL, &pipeline));
        return pipeline;
    }
    MUST(vkCreateGraphicsPipelines(
        device, NULL, 1,
        NEW(GraphicsPipelineCreateInfo, GRAPHICS_PIPELINE_CREATE_INFO, .stageCount = 1, .pStages = stage, .layout = layout,
            .pNext = NEW(PipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO),
            .pVertexInputState = NEW(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO),
            .pInputAssemblyState = NEW(PipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO),
            .pRasterizationState = NEW(PipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO,
                                       .rasterizerDiscardEnable = VK_TRUE, .lineWidth = 1)),
        NULL, &pipeline));
    return pipeline;
}

static void execute(VkPipeline pipeline, int is_vertex, VkPipelineLayout layout, VkDescriptorSet set, const void *push)
{
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkQueue queue;
    VkPipelineBindPoint point = is_vertex ? VK_PIPELINE_BIND_POINT_GRAPHICS : VK_PIPELINE_BIND_POINT_COMPUTE;
    MUST(vkCreateCommandPool(device, NEW(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));
    MUST(vkAllocateCommandBuffers(device, NEW(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1),
                                  &commands));
    MUST(vkBeginCommandBuffer(commands, NEW(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    vkCmdBindPipeline(commands, point, pipeline);
    vkCmdBindDescriptorSets(commands, point, layout, 0, 1, &set, 0, NULL);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_ALL, 0, PUSH_BYTES, push);
    if (is_vertex) {
        vkCmdBeginRendering(commands, NEW(RenderingInfo, RENDERING_INFO, .renderArea.extent = {1, 1}, .layerCount = 1));
        vkCmdDraw(commands, INVOCATIONS, 1, 0, 0);
        vkCmdEndRendering(commands);
    } else {
        vkCmdDispatch(commands, 1, 1, 1);
    }
    MUST(vkEndCommandBuffer(commands));
    vkGetDeviceQueue(device, 0, 0, &queue);
    MUST(vkQueueSubmit(queue, 1, NEW(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), NULL));
    MUST(vkQueueWaitIdle(queue));
}

int main(int argc, char **argv)
{
    if (argc < 3)
        fail("reading the arguments: comp|vert MODULE.spv...");
    open_device();
    VkDescriptorSetLayoutBinding bindings[] = {{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_ALL, NULL},
                                               {1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_ALL, NULL},
                                               {2, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_ALL, NULL},
                                               {3, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1, VK_SHADER_STAGE_ALL, NULL}};
    VkDescriptorSetLayout set_layout;
    VkPipelineLayout layout;
    VkDescriptorPool pool;
    VkDescriptorSet set;
    MUST(vkCreateDescriptorSetLayout(device, NEW(DescriptorSetLayoutCreateInfo, DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 4, .pBindings = bindings),
                                     NULL, &set_layout));
    MUST(vkCreatePipelineLayout(device, NEW(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .setLayoutCount = 1, .pSetLayouts = &set_layout,
                                            .pushConstantRangeCount = 1, .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, PUSH_BYTES}),
                                NULL, &layout));
    VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 2}, {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 2}};
    MUST(vkCreateDescriptorPool(device, NEW(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 2, .pPoolSizes = sizes),
                                NULL, &pool));
    MUST(vkAllocateDescriptorSets(
        device, NEW(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, .descriptorPool = pool, .descriptorSetCount = 1, .pSetLayouts = &set_layout), &set));
    uint32_t *input = bind_buffer(set, bindings[0]), *output = bind_buffer(set, bindings[1]);
    uint32_t *uniforms = bind_buffer(set, bindings[2]), *second_half = bind_buffer(set, bindings[3]);
    static char inputs[MAX_INPUTS * BUFFER_BYTES];
    size_t size_of_inputs = fread(inputs, 1, sizeof inputs, stdin);
    if (!size_of_inputs || getchar() != EOF)
        fail("reading 1 to 16 inputs");
    int is_vertex = !strcmp(argv[1], "vert");
    for (int module = 2; module < argc; module++) {
        VkPipeline pipeline = create_pipeline(argv[module], is_vertex, layout);
        for (size_t start = 0; start < size_of_inputs; start += BUFFER_BYTES) {
            memcpy(input, inputs + start, BUFFER_BYTES);
            memcpy(uniforms, input, BUFFER_BYTES);
            memcpy(second_half, inputs + start + BUFFER_BYTES / 2, BUFFER_BYTES / 2);
            memset(output, 0, BUFFER_BYTES);
            execute(pipeline, is_vertex, layout, set, input);
            for (int i = 0; i < BUFFER_BYTES / 4; i++)
                printf("%08x\n", output[i]);
        }
    }
    return 0;
}
