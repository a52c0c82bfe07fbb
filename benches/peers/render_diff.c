/* Renders two versions of a fragment shader on lavapipe with the same uniforms, textures and
 * varyings, and prints how far the pictures differ. See docs/benchmarks.md. */
#include "module.h"
#include "screen.vert.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 96, TARGETS = 4, SCENES = 8, TEXELS = 32, BUFFER_BYTES = 1 << 16, MAX_ARRAY = 64 };
enum { MATRIX_STRIDE = 7, OFFSET = 35 }; /* Member decorations. */
#define FORMAT VK_FORMAT_R32G32B32A32_SFLOAT
#define INFO(type, tag, ...) (&(Vk##type){VK_STRUCTURE_TYPE_##tag, __VA_ARGS__})

static VkDevice device;
static VkQueue queue;
static VkCommandBuffer commands;
static VkSampler sampler;

/* The buffers of the scene that is being drawn. */
static char *buffers[MAX_SETS][MAX_RESOURCES];
/* Fills the second shader's precomputed block. `block` takes a set of -1 for the push constants. */
static void (*precompute)(char *(*block)(int set, int binding));
static uint32_t push[PUSH_BYTES / 4];

static char *block_at(int set, int binding)
{
    return set < 0 ? (char *)push : buffers[set][binding];
}

/* Lavapipe's images are plain rows of texels in host memory. */
struct image {
    VkImageView view;
    float *texels;
};

static void give_up(const char *why)
{
    fprintf(stderr, "render-diff: %s\n", why);
    exit(2);
}

static VkDeviceMemory allocate(VkDeviceSize size, void **mapped)
{
    VkDeviceMemory memory;
    if (vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = size), NULL, &memory) ||
        vkMapMemory(device, memory, 0, size, 0, mapped))
        give_up("out of memory");
    memset(*mapped, 0, size);
    return memory;
}

static struct image create_image(VkImageViewType shape, uint32_t size, uint32_t seed)
{
    int volume = shape == VK_IMAGE_VIEW_TYPE_3D, cube = shape == VK_IMAGE_VIEW_TYPE_CUBE || shape == VK_IMAGE_VIEW_TYPE_CUBE_ARRAY;
    uint32_t slices = shape == VK_IMAGE_VIEW_TYPE_2D ? 1 : 6, layers = volume ? 1 : slices;
    VkImage handle;
    VkMemoryRequirements needs;
    struct image image;
    vkCreateImage(device,
                  INFO(ImageCreateInfo, IMAGE_CREATE_INFO, NULL, cube ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0,
                       volume ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D, FORMAT, {size, size, volume ? slices : 1}, 1, layers, 1,
                       VK_IMAGE_TILING_LINEAR, VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT),
                  NULL, &handle);
    vkGetImageMemoryRequirements(device, handle, &needs);
    vkBindImageMemory(device, handle, allocate(needs.size, (void **)&image.texels), 0);
    vkCreateImageView(device,
                      INFO(ImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = handle, .viewType = shape, .format = FORMAT,
                           .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, layers}),
                      NULL, &image.view);
    for (uint32_t i = 0; i < size * size * slices * 4; i++) { /* Smooth, and seamless when tiled. */
        float x = i / 4 % size * 2 * M_PI / size, y = i / 4 / size * 2 * M_PI / size, phase = seed + i % 4 * 1.7f;
        image.texels[i] = 0.55f + 0.22f * sinf(x + phase) + 0.22f * cosf(2 * y + 3 * phase);
    }
    return image;
}

static uint32_t hash(uint32_t x)
{
    for (int round = 0; round < 3; round++)
        x = (x ^ x >> 15) * 0x2c1b3c6du + 1;
    return x ^ x >> 16;
}

static uint32_t member_decoration(const struct module *m, uint32_t type, uint32_t member, uint32_t decoration)
{
    for (const uint32_t *w = m->words + 5; w < m->words + m->count; w += *w >> 16)
        if ((*w & 0xffff) == OP_MEMBER_DECORATE && w[1] == type && w[2] == member && w[3] == decoration)
            return w[4];
    return 0;
}

struct block {
    char *bytes;
    uint32_t size, scene, seed, in_vector;
};

/* Later scenes hold more scalars above 1 (counts, scales); vectors (colours, points) stay below it.
 * A value depends on its offset alone, never on an id. */
static void fill(const struct module *m, struct block b, uint32_t type, uint32_t at, uint32_t matrix_stride)
{
    const uint32_t *def = m->ids[type].def;
    uint32_t random = hash(at + hash(b.seed + hash(b.scene)));
    float unit = (random >> 8) / 16777216.0f;
    if (at + 4 > b.size)
        return;
    switch (module_op(m, type)) {
    case OP_TYPE_INT: *(uint32_t *)(b.bytes + at) = random % (b.scene + 2); break;
    case OP_TYPE_FLOAT: *(float *)(b.bytes + at) = !b.in_vector && random % SCENES < b.scene ? 1 + 5 * unit : 0.05f + 0.9f * unit; break;
    case OP_TYPE_VECTOR:
    case OP_TYPE_MATRIX:
        b.in_vector = 1;
        for (uint32_t i = 0; i < def[3]; i++)
            fill(m, b, def[2], at + i * (module_op(m, type) == OP_TYPE_MATRIX ? matrix_stride : 4), 0);
        break;
    case OP_TYPE_ARRAY:
    case OP_TYPE_RUNTIME_ARRAY:
        for (uint32_t i = 0; i < module_array_length(m, type); i++)
            fill(m, b, def[2], at + i * m->ids[type].array_stride, matrix_stride);
        break;
    case OP_TYPE_STRUCT:
        for (uint32_t i = 0; i + 2 < def[0] >> 16; i++)
            fill(m, b, def[2 + i], at + member_decoration(m, type, i, OFFSET), member_decoration(m, type, i, MATRIX_STRIDE));
    default: break;
    }
}

static VkImageViewType image_shape(const struct module *m, uint32_t type)
{
    const uint32_t *def = m->ids[module_op(m, type) == OP_TYPE_SAMPLED_IMAGE ? m->ids[type].def[2] : type].def;
    if (def[3] < 1 || def[3] > 3 || def[6])
        give_up("unsupported image type");
    return def[3] == 2   ? VK_IMAGE_VIEW_TYPE_3D
           : def[3] == 3 ? (def[5] ? VK_IMAGE_VIEW_TYPE_CUBE_ARRAY : VK_IMAGE_VIEW_TYPE_CUBE)
                         : (def[5] ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D);
}

static void bind_resource(const struct module *m, const struct resource *r, VkDescriptorSet set, uint32_t scene)
{
    uint32_t seed = r->set * 64 + r->binding.binding + 1;
    VkDescriptorImageInfo image = {sampler, VK_NULL_HANDLE, VK_IMAGE_LAYOUT_GENERAL};
    VkDescriptorBufferInfo buffer = {.range = BUFFER_BYTES};
    switch (r->binding.descriptorType) {
    case VK_DESCRIPTOR_TYPE_SAMPLER: break;
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
    case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
        image.imageView = create_image(image_shape(m, r->type_id), TEXELS, seed).view;
        break;
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER: {
        struct block block = {NULL, BUFFER_BYTES, scene, seed};
        vkCreateBuffer(device,
                       INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = BUFFER_BYTES,
                            .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT),
                       NULL, &buffer.buffer);
        vkBindBufferMemory(device, buffer.buffer, allocate(BUFFER_BYTES, (void **)&block.bytes), 0);
        fill(m, block, r->type_id, 0, 0);
        if (r->binding.binding < MAX_RESOURCES)
            buffers[r->set][r->binding.binding] = block.bytes;
        break;
    }
    default: give_up("unsupported descriptor");
    }
    for (uint32_t element = 0; element < r->binding.descriptorCount; element++)
        vkUpdateDescriptorSets(device, 1,
                               INFO(WriteDescriptorSet, WRITE_DESCRIPTOR_SET, NULL, set, r->binding.binding, element, 1,
                                    r->binding.descriptorType, &image, &buffer),
                               0, NULL);
}

static VkPipeline create_pipeline(const struct module *m, VkPipelineLayout layout)
{
    struct module screen = {(uint32_t *)SCREEN_VERT, COUNT(SCREEN_VERT), .stage = VK_SHADER_STAGE_VERTEX_BIT, .entry = "main"};
    VkPipelineShaderStageCreateInfo stages[] = {module_stage(&screen, device), module_stage(m, device)};
    VkFormat formats[TARGETS];
    VkPipelineColorBlendAttachmentState blends[TARGETS];
    for (int i = 0; i < TARGETS; i++)
        formats[i] = FORMAT, blends[i] = (VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf};
    VkGraphicsPipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
        INFO(PipelineRenderingCreateInfo, PIPELINE_RENDERING_CREATE_INFO, NULL, 0, TARGETS, formats), 0, 2, stages,
        INFO(PipelineVertexInputStateCreateInfo, PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO),
        INFO(PipelineInputAssemblyStateCreateInfo, PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
             .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST),
        NULL,
        INFO(PipelineViewportStateCreateInfo, PIPELINE_VIEWPORT_STATE_CREATE_INFO, NULL, 0, 1,
             &(VkViewport){0, 0, SIZE, SIZE, 0, 1}, 1, &(VkRect2D){{0, 0}, {SIZE, SIZE}}),
        INFO(PipelineRasterizationStateCreateInfo, PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1),
        INFO(PipelineMultisampleStateCreateInfo, PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = 1),
        NULL,
        INFO(PipelineColorBlendStateCreateInfo, PIPELINE_COLOR_BLEND_STATE_CREATE_INFO, .attachmentCount = TARGETS,
             .pAttachments = blends),
        .layout = layout};
    VkPipeline pipeline;
    if (vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline))
        give_up("the driver refused the shader");
    return pipeline;
}

static void draw(const struct module *m, VkPipeline pipeline, VkPipelineLayout layout,
                 const VkDescriptorSetLayout set_layouts[MAX_SETS], uint32_t scene, struct image targets[TARGETS])
{
    VkDescriptorPoolSize sizes[VK_DESCRIPTOR_TYPE_STORAGE_BUFFER + 1];
    for (uint32_t type = 0; type < COUNT(sizes); type++)
        sizes[type] = (VkDescriptorPoolSize){type, MAX_RESOURCES * MAX_ARRAY};
    VkDescriptorPool pool;
    VkDescriptorSet sets[MAX_SETS];
    vkCreateDescriptorPool(device, INFO(DescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, MAX_SETS, COUNT(sizes), sizes), NULL, &pool);
    vkAllocateDescriptorSets(device, INFO(DescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO, NULL, pool, MAX_SETS, set_layouts), sets);
    for (uint32_t i = 0; i < m->resource_count; i++)
        bind_resource(m, &m->resources[i], sets[m->resources[i].set], scene);
    memset(push, 0, sizeof push);
    if (m->push_type_id)
        fill(m, (struct block){(char *)push, PUSH_BYTES, scene}, m->push_type_id, 0, 0);
    if (precompute)
        precompute(block_at);

    VkRenderingAttachmentInfo attachments[TARGETS];
    for (int i = 0; i < TARGETS; i++) {
        targets[i] = create_image(VK_IMAGE_VIEW_TYPE_2D, SIZE, 0);
        attachments[i] = *INFO(RenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO, NULL, targets[i].view, VK_IMAGE_LAYOUT_GENERAL,
                               .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR);
    }
    vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO));
    vkCmdBeginRendering(commands, INFO(RenderingInfo, RENDERING_INFO, NULL, 0, {{0, 0}, {SIZE, SIZE}}, 1, 0, TARGETS, attachments));
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, MAX_SETS, sets, 0, NULL);
    vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_ALL, 0, PUSH_BYTES, push);
    vkCmdDraw(commands, 3, 1, 0, scene);
    vkCmdEndRendering(commands);
    vkEndCommandBuffer(commands);
    if (vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands), VK_NULL_HANDLE) ||
        vkQueueWaitIdle(queue))
        give_up("the draw failed");
}

static void render(const char *path, struct image pictures[SCENES][TARGETS])
{
    struct module m;
    const char *problem = module_load(&m, path);
    if (problem || m.stage != VK_SHADER_STAGE_FRAGMENT_BIT)
        give_up(problem ? problem : "not a fragment shader");
    VkDescriptorSetLayout set_layouts[MAX_SETS];
    VkPipelineLayout layout = module_layout(&m, device, set_layouts);
    VkPipeline pipeline = create_pipeline(&m, layout);
    for (uint32_t scene = 0; scene < SCENES; scene++)
        draw(&m, pipeline, layout, set_layouts, scene, pictures[scene]);
}

static void open_device(void)
{
    setenv("VK_DRIVER_FILES", "/usr/share/vulkan/icd.d/lvp_icd.json", 1);
    setenv("NODEVICE_SELECT", "1", 1);
    VkInstance instance;
    VkPhysicalDevice physical;
    VkCommandPool pool;
    uint32_t count = 1;
    VkPhysicalDeviceFeatures features = {.robustBufferAccess = 1};
    VkDeviceCreateInfo info = {
        VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        INFO(PhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .dynamicRendering = 1, .maintenance4 = 1), 0, 1,
        INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1}),
        .pEnabledFeatures = &features};
    VkApplicationInfo app = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    if (vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = &app), NULL, &instance) ||
        vkEnumeratePhysicalDevices(instance, &count, &physical) || !count || vkCreateDevice(physical, &info, NULL, &device))
        give_up("lavapipe did not start; run benches/run.py setup");
    vkGetDeviceQueue(device, 0, 0, &queue);
    vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT), NULL, &pool);
    vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1), &commands);
    vkCreateSampler(device, INFO(SamplerCreateInfo, SAMPLER_CREATE_INFO, .magFilter = VK_FILTER_LINEAR, .minFilter = VK_FILTER_LINEAR), NULL, &sampler);
}

/* One step of an 8-bit channel, or as much relative to a brighter value. A channel that was not
 * finite before is free to change. */
static int pixels_differ(const float *before, const float *after)
{
    for (int c = 0; c < 4; c++)
        if (isfinite(before[c]) && !(fabsf(after[c] - before[c]) <= fmaxf(1, fabsf(before[c])) / 255))
            return 1;
    return 0;
}

/* The scenes side by side, the first shader's above the second's. */
static void write_ppm(const char *path, struct image pictures[2][SCENES][TARGETS])
{
    FILE *out = fopen(path, "wb");
    if (!out)
        give_up("cannot write the picture");
    fprintf(out, "P6 %d %d 255\n", SCENES * SIZE, 2 * SIZE);
    for (int y = 0; y < 2 * SIZE; y++)
        for (int x = 0; x < SCENES * SIZE; x++)
            for (int c = 0; c < 3; c++)
                fputc(255 * fminf(1, fmaxf(0, pictures[y / SIZE][x / SIZE][0].texels[(y % SIZE * SIZE + x % SIZE) * 4 + c])), out);
    fclose(out);
}

int main(int argc, char **argv)
{
    void *host = NULL;
    if (argc > 2 && !strcmp(argv[1], "--host")) {
        if (!(host = dlopen(argv[2], RTLD_NOW)) || !(host = dlsym(host, "precompute")))
            give_up(dlerror());
        argc -= 2, argv += 2;
    }
    if (argc != 3 && argc != 4)
        give_up("usage: render-diff [--host LIBRARY.so] BEFORE.spv AFTER.spv [PICTURE.ppm]");
    open_device();
    struct image pictures[2][SCENES][TARGETS];
    render(argv[1], pictures[0]);
    *(void **)&precompute = host;
    render(argv[2], pictures[1]);
    int worst = 0, detailed = 0;
    for (int scene = 0; scene < SCENES; scene++) {
        int changed = 0, detail = 0;
        for (int at = 0; at < SIZE * SIZE * 4; at += 4) {
            int differs = 0;
            for (int t = 0; t < TARGETS; t++) {
                const float *before = pictures[0][scene][t].texels;
                differs |= pixels_differ(before + at, pictures[1][scene][t].texels + at);
                detail |= pixels_differ(before + at, before);
            }
            changed += differs;
        }
        worst = changed > worst ? changed : worst;
        detailed += detail;
    }
    if (argc == 4)
        write_ppm(argv[3], pictures);
    printf("%.2f%% of pixels differ in the worst scene; %d of %d scenes show detail\n", 100.0 * worst / (SIZE * SIZE), detailed, SCENES);
    return worst * 200 > SIZE * SIZE;
}
