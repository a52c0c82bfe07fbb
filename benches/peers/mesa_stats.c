/* Compiles SPIR-V vertex, fragment and compute shaders with Mesa's Intel compiler and prints the
 * driver's own statistics, one tab-separated row per SIMD width. See docs/benchmarks.md. */
#define _GNU_SOURCE
#include "module.h"
#include "null_gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define VK(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
enum { COLOR_TARGETS = 8 };

static VkDevice device;

/* A pipeline library lets one graphics stage compile without the others. */
static VkResult create_graphics(VkPipelineShaderStageCreateInfo stage, VkPipelineLayout layout,
                                VkPipelineCreateFlags flags, VkPipeline *pipeline)
{
    VkFormat formats[COLOR_TARGETS];
    VkPipelineColorBlendAttachmentState blends[COLOR_TARGETS];
    for (int i = 0; i < COLOR_TARGETS; i++) {
        formats[i] = VK_FORMAT_R32G32B32A32_SFLOAT;
        blends[i] = (VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf};
    }
    VkPipelineRenderingCreateInfo rendering = {VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO,
                                               .colorAttachmentCount = COLOR_TARGETS,
                                               .pColorAttachmentFormats = formats};
    VkGraphicsPipelineLibraryCreateInfoEXT library = {
        VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT, &rendering,
        stage.stage == VK_SHADER_STAGE_VERTEX_BIT
            ? VK_GRAPHICS_PIPELINE_LIBRARY_PRE_RASTERIZATION_SHADERS_BIT_EXT
            : VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_SHADER_BIT_EXT |
                  VK_GRAPHICS_PIPELINE_LIBRARY_FRAGMENT_OUTPUT_INTERFACE_BIT_EXT};
    VkDynamicState dynamic[] = {VK_DYNAMIC_STATE_VIEWPORT, VK_DYNAMIC_STATE_SCISSOR};
    VkGraphicsPipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO, &library,
        flags | VK_PIPELINE_CREATE_LIBRARY_BIT_KHR, 1, &stage,
        .pViewportState = &(VkPipelineViewportStateCreateInfo){
            VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO, .viewportCount = 1, .scissorCount = 1},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){
            VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){
            VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO, .rasterizationSamples = 1},
        .pDepthStencilState = &(VkPipelineDepthStencilStateCreateInfo){
            VK_STRUCTURE_TYPE_PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){
            VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
            .attachmentCount = COLOR_TARGETS, .pAttachments = blends},
        .pDynamicState = &(VkPipelineDynamicStateCreateInfo){
            VK_STRUCTURE_TYPE_PIPELINE_DYNAMIC_STATE_CREATE_INFO,
            .dynamicStateCount = COUNT(dynamic), .pDynamicStates = dynamic},
        .layout = layout};
    return vkCreateGraphicsPipelines(device, VK_NULL_HANDLE, 1, &info, NULL, pipeline);
}

static uint64_t statistic(const VkPipelineExecutableInfoKHR *executable, const char *name)
{
    VkPipelineExecutableStatisticKHR stats[32];
    uint32_t count = COUNT(stats);
    for (uint32_t i = 0; i < count; i++)
        stats[i] = (VkPipelineExecutableStatisticKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR};
    VK(vkGetPipelineExecutableStatisticsKHR)(device, executable, &count, stats);
    for (uint32_t i = 0; i < count; i++)
        if (!strcmp(stats[i].name, name))
            return stats[i].value.u64;
    fprintf(stderr, "mesa-stats: the driver reports no '%s'\n", name);
    exit(1);
}

static void dump(const VkPipelineExecutableInfoKHR *executable, const char *dir, const char *path, uint32_t simd)
{
    static char text[2][1 << 25];
    VkPipelineExecutableInternalRepresentationKHR forms[2];
    uint32_t count = COUNT(forms);
    for (uint32_t i = 0; i < count; i++)
        forms[i] = (VkPipelineExecutableInternalRepresentationKHR){
            VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR,
            .dataSize = sizeof text[i], .pData = text[i]};
    VK(vkGetPipelineExecutableInternalRepresentationsKHR)(device, executable, &count, forms);
    for (uint32_t i = 0; i < count; i++) {
        char name[4096];
        if (strstr(forms[i].name, "NIR"))
            snprintf(name, sizeof name, "%s/%s.nir", dir, basename(path));
        else
            snprintf(name, sizeof name, "%s/%s.simd%u.asm", dir, basename(path), simd);
        FILE *out = fopen(name, "w");
        if (!out || fputs(text[i], out) < 0 || fclose(out))
            perror(name), exit(1);
    }
}

static void report(VkPipeline pipeline, const char *path, double ms, const char *dump_dir)
{
    VkPipelineExecutablePropertiesKHR props[8];
    uint32_t count = COUNT(props);
    for (uint32_t i = 0; i < count; i++)
        props[i] = (VkPipelineExecutablePropertiesKHR){VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
    VK(vkGetPipelineExecutablePropertiesKHR)(
        device, &(VkPipelineInfoKHR){VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, .pipeline = pipeline}, &count, props);
    for (uint32_t i = 0; i < count; i++) {
        VkPipelineExecutableInfoKHR e = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, NULL, pipeline, i};
        const char *stage = props[i].stages == VK_SHADER_STAGE_VERTEX_BIT     ? "VS"
                            : props[i].stages == VK_SHADER_STAGE_FRAGMENT_BIT ? "FS"
                                                                              : "CS";
        printf("%s\t%s\t%u\t%lu\t%lu\t%lu\t%lu\t%lu\t%.2f\n", path, stage, props[i].subgroupSize,
               statistic(&e, "Instruction Count"), statistic(&e, "Cycle Count"), statistic(&e, "SEND Count"),
               statistic(&e, "Loop Count"), statistic(&e, "Spill Count"), ms);
        if (dump_dir)
            dump(&e, dump_dir, path, props[i].subgroupSize);
    }
}

static double cpu_ms(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

static const char *compile(const char *path, const char *dump_dir)
{
    struct module module;
    const char *problem = module_load(&module, path);
    if (problem)
        return problem;

    VkDescriptorSetLayout sets[MAX_SETS];
    VkPipelineShaderStageCreateInfo stage = module_stage(&module, device);
    VkPipelineLayout layout = module_layout(&module, device, sets);
    VkPipelineCreateFlags flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR |
                                  (dump_dir ? VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR : 0);
    VkPipeline pipeline;
    double start = cpu_ms();
    VkResult result =
        module.stage == VK_SHADER_STAGE_COMPUTE_BIT
            ? vkCreateComputePipelines(device, VK_NULL_HANDLE, 1,
                                       &(VkComputePipelineCreateInfo){VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                                                      NULL, flags, stage, layout},
                                       NULL, &pipeline)
            : create_graphics(stage, layout, flags, &pipeline);
    if (result != VK_SUCCESS)
        return "the driver refused it";
    report(pipeline, path, cpu_ms() - start, dump_dir);
    vkDestroyPipeline(device, pipeline, NULL);
    return NULL;
}

static int open_device(void)
{
    VkInstance instance;
    VkPhysicalDevice physical;
    uint32_t count = 1;
    const char *extensions[] = {"VK_KHR_pipeline_executable_properties", "VK_KHR_pipeline_library",
                                "VK_EXT_graphics_pipeline_library"};
    VkApplicationInfo app = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue, .enabledExtensionCount = COUNT(extensions),
                               .ppEnabledExtensionNames = extensions};
    return vkCreateInstance(&(VkInstanceCreateInfo){VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &app},
                            NULL, &instance) ||
           vkEnumeratePhysicalDevices(instance, &count, &physical) || !count ||
           vkCreateDevice(physical, &info, NULL, &device);
}

int main(int argc, char **argv)
{
    const char *gpu = "tgl", *dump_dir = NULL;
    int first = 1, failed = 0;
    for (; first + 1 < argc; first += 2) {
        if (!strcmp(argv[first], "--gpu"))
            gpu = argv[first + 1];
        else if (!strcmp(argv[first], "--dump"))
            dump_dir = argv[first + 1];
        else
            break;
    }
    if (first >= argc || argv[first][0] == '-' || null_gpu_open(gpu)) {
        fputs("usage: mesa-stats [--gpu skl|icl|tgl|dg2] [--dump DIR] SHADER.spv...\n", stderr);
        return 2;
    }
    setenv("VK_DRIVER_FILES", "/usr/share/vulkan/icd.d/intel_icd.json", 0);
    setenv("NODEVICE_SELECT", "1", 1);
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
    setenv("VK_ENABLE_PIPELINE_CACHE", "false", 1);
    if (open_device()) {
        fputs("mesa-stats: Mesa's Intel Vulkan driver did not start; run benches/run.py setup\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("shader\tstage\tsimd\tinstructions\tcycles\tsends\tloops\tspills\tcompile_ms");
    for (int i = first; i < argc; i++) {
        const char *problem = compile(argv[i], dump_dir);
        if (problem)
            fprintf(stderr, "mesa-stats: %s: %s\n", argv[i], problem), failed = 1;
    }
    return failed;
}
