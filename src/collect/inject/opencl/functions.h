// Every function of the ICD dispatch table that exists on Linux, with its SONDE_WIRE_ACTION.
#pragma once

// The table's members have types only for the versions that are asked for here.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

typedef void (*sonde_cl_context_notice)(const char *, const void *, size_t, void *);
typedef void (*sonde_cl_context_callback)(cl_context, void *);
typedef void (*sonde_cl_event_callback)(cl_event, cl_int, void *);
typedef void (*sonde_cl_memory_callback)(cl_mem, void *);
typedef void (*sonde_cl_program_callback)(cl_program, void *);

// clang-format off

// Only timed. They return a status: X(name, action, parameters...).
#define SONDE_CL_STATUS_FUNCTIONS(X) \
    X(clGetPlatformIDs, SETUP, cl_uint, cl_platform_id *, cl_uint *) \
    X(clGetPlatformInfo, NONE, cl_platform_id, cl_platform_info, size_t, void *, size_t *) \
    X(clGetDeviceIDs, SETUP, cl_platform_id, cl_device_type, cl_uint, cl_device_id *, cl_uint *) \
    X(clGetDeviceInfo, NONE, cl_device_id, cl_device_info, size_t, void *, size_t *) \
    X(clRetainContext, NONE, cl_context) \
    X(clReleaseContext, SETUP, cl_context) \
    X(clGetContextInfo, NONE, cl_context, cl_context_info, size_t, void *, size_t *) \
    X(clRetainCommandQueue, NONE, cl_command_queue) \
    X(clRetainMemObject, NONE, cl_mem) \
    X(clReleaseMemObject, FREE, cl_mem) \
    X(clGetSupportedImageFormats, NONE, cl_context, cl_mem_flags, cl_mem_object_type, cl_uint, \
      cl_image_format *, cl_uint *) \
    X(clGetMemObjectInfo, NONE, cl_mem, cl_mem_info, size_t, void *, size_t *) \
    X(clGetImageInfo, NONE, cl_mem, cl_image_info, size_t, void *, size_t *) \
    X(clRetainSampler, NONE, cl_sampler) \
    X(clReleaseSampler, NONE, cl_sampler) \
    X(clGetSamplerInfo, NONE, cl_sampler, cl_sampler_info, size_t, void *, size_t *) \
    X(clRetainProgram, NONE, cl_program) \
    X(clReleaseProgram, SETUP, cl_program) \
    X(clBuildProgram, SETUP, cl_program, cl_uint, const cl_device_id *, const char *, \
      sonde_cl_program_callback, void *) \
    X(clGetProgramInfo, NONE, cl_program, cl_program_info, size_t, void *, size_t *) \
    X(clGetProgramBuildInfo, NONE, cl_program, cl_device_id, cl_program_build_info, size_t, \
      void *, size_t *) \
    X(clCreateKernelsInProgram, SETUP, cl_program, cl_uint, cl_kernel *, cl_uint *) \
    X(clRetainKernel, NONE, cl_kernel) \
    X(clReleaseKernel, NONE, cl_kernel) \
    X(clSetKernelArg, NONE, cl_kernel, cl_uint, size_t, const void *) \
    X(clGetKernelInfo, NONE, cl_kernel, cl_kernel_info, size_t, void *, size_t *) \
    X(clGetKernelWorkGroupInfo, NONE, cl_kernel, cl_device_id, cl_kernel_work_group_info, \
      size_t, void *, size_t *) \
    X(clFlush, NONE, cl_command_queue) \
    X(clGetGLObjectInfo, NONE, cl_mem, cl_gl_object_type *, cl_GLuint *) \
    X(clGetGLTextureInfo, NONE, cl_mem, cl_gl_texture_info, size_t, void *, size_t *) \
    X(clGetGLContextInfoKHR, NONE, const cl_context_properties *, cl_gl_context_info, size_t, \
      void *, size_t *) \
    X(clSetEventCallback, NONE, cl_event, cl_int, sonde_cl_event_callback, void *) \
    X(clSetMemObjectDestructorCallback, NONE, cl_mem, sonde_cl_memory_callback, void *) \
    X(clSetUserEventStatus, NONE, cl_event, cl_int) \
    X(clCreateSubDevicesEXT, SETUP, cl_device_id, const cl_device_partition_property_ext *, \
      cl_uint, cl_device_id *, cl_uint *) \
    X(clRetainDeviceEXT, NONE, cl_device_id) \
    X(clReleaseDeviceEXT, NONE, cl_device_id) \
    X(clCreateSubDevices, SETUP, cl_device_id, const cl_device_partition_property *, cl_uint, \
      cl_device_id *, cl_uint *) \
    X(clRetainDevice, NONE, cl_device_id) \
    X(clReleaseDevice, NONE, cl_device_id) \
    X(clCompileProgram, SETUP, cl_program, cl_uint, const cl_device_id *, const char *, cl_uint, \
      const cl_program *, const char **, sonde_cl_program_callback, void *) \
    X(clUnloadPlatformCompiler, NONE, cl_platform_id) \
    X(clGetKernelArgInfo, NONE, cl_kernel, cl_uint, cl_kernel_arg_info, size_t, void *, \
      size_t *) \
    X(clGetPipeInfo, NONE, cl_mem, cl_pipe_info, size_t, void *, size_t *) \
    X(clSetKernelArgSVMPointer, NONE, cl_kernel, cl_uint, const void *) \
    X(clSetKernelExecInfo, NONE, cl_kernel, cl_kernel_exec_info, size_t, const void *) \
    X(clGetKernelSubGroupInfoKHR, NONE, cl_kernel, cl_device_id, cl_kernel_sub_group_info, \
      size_t, const void *, size_t, void *, size_t *) \
    X(clGetDeviceAndHostTimer, NONE, cl_device_id, cl_ulong *, cl_ulong *) \
    X(clGetHostTimer, NONE, cl_device_id, cl_ulong *) \
    X(clGetKernelSubGroupInfo, NONE, cl_kernel, cl_device_id, cl_kernel_sub_group_info, size_t, \
      const void *, size_t, void *, size_t *) \
    X(clSetDefaultDeviceCommandQueue, NONE, cl_context, cl_device_id, cl_command_queue) \
    X(clSetProgramReleaseCallback, NONE, cl_program, sonde_cl_program_callback, void *) \
    X(clSetProgramSpecializationConstant, NONE, cl_program, cl_uint, size_t, const void *) \
    X(clSetContextDestructorCallback, NONE, cl_context, sonde_cl_context_callback, void *)

// Only timed. They return an object, and a status through a last parameter that is not listed:
// X(name, action, result, parameters...).
#define SONDE_CL_OBJECT_FUNCTIONS(X) \
    X(clCreateContextFromType, SETUP, cl_context, const cl_context_properties *, cl_device_type, \
      sonde_cl_context_notice, void *) \
    X(clCreateImage2D, ALLOCATE, cl_mem, cl_context, cl_mem_flags, const cl_image_format *, \
      size_t, size_t, size_t, void *) \
    X(clCreateImage3D, ALLOCATE, cl_mem, cl_context, cl_mem_flags, const cl_image_format *, \
      size_t, size_t, size_t, size_t, size_t, void *) \
    X(clCreateSampler, NONE, cl_sampler, cl_context, cl_bool, cl_addressing_mode, \
      cl_filter_mode) \
    X(clCreateProgramWithSource, SETUP, cl_program, cl_context, cl_uint, const char **, \
      const size_t *) \
    X(clCreateProgramWithBinary, SETUP, cl_program, cl_context, cl_uint, const cl_device_id *, \
      const size_t *, const unsigned char **, cl_int *) \
    X(clCreateKernel, SETUP, cl_kernel, cl_program, const char *) \
    X(clCreateFromGLBuffer, NONE, cl_mem, cl_context, cl_mem_flags, cl_GLuint) \
    X(clCreateFromGLTexture2D, NONE, cl_mem, cl_context, cl_mem_flags, cl_GLenum, cl_GLint, \
      cl_GLuint) \
    X(clCreateFromGLTexture3D, NONE, cl_mem, cl_context, cl_mem_flags, cl_GLenum, cl_GLint, \
      cl_GLuint) \
    X(clCreateFromGLRenderbuffer, NONE, cl_mem, cl_context, cl_mem_flags, cl_GLuint) \
    X(clCreateSubBuffer, NONE, cl_mem, cl_mem, cl_mem_flags, cl_buffer_create_type, \
      const void *) \
    X(clCreateUserEvent, NONE, cl_event, cl_context) \
    X(clCreateEventFromGLsyncKHR, NONE, cl_event, cl_context, cl_GLsync) \
    X(clCreateImage, ALLOCATE, cl_mem, cl_context, cl_mem_flags, const cl_image_format *, \
      const cl_image_desc *, void *) \
    X(clCreateProgramWithBuiltInKernels, SETUP, cl_program, cl_context, cl_uint, \
      const cl_device_id *, const char *) \
    X(clLinkProgram, SETUP, cl_program, cl_context, cl_uint, const cl_device_id *, const char *, \
      cl_uint, const cl_program *, sonde_cl_program_callback, void *) \
    X(clCreateFromGLTexture, NONE, cl_mem, cl_context, cl_mem_flags, cl_GLenum, cl_GLint, \
      cl_GLuint) \
    X(clCreateFromEGLImageKHR, NONE, cl_mem, cl_context, CLeglDisplayKHR, CLeglImageKHR, \
      cl_mem_flags, const cl_egl_image_properties_khr *) \
    X(clCreateEventFromEGLSyncKHR, NONE, cl_event, cl_context, CLeglSyncKHR, CLeglDisplayKHR) \
    X(clCreatePipe, ALLOCATE, cl_mem, cl_context, cl_mem_flags, cl_uint, cl_uint, \
      const cl_pipe_properties *) \
    X(clCreateSamplerWithProperties, NONE, cl_sampler, cl_context, \
      const cl_sampler_properties *) \
    X(clCloneKernel, NONE, cl_kernel, cl_kernel) \
    X(clCreateProgramWithIL, SETUP, cl_program, cl_context, const void *, size_t) \
    X(clCreateImageWithProperties, ALLOCATE, cl_mem, cl_context, const cl_mem_properties *, \
      cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *)

// These have a wrapper of their own, sonde_NAME: X(name, action).
#define SONDE_CL_SPECIAL_FUNCTIONS(X) \
    X(clCreateContext, SETUP) \
    X(clCreateCommandQueue, SETUP) \
    X(clReleaseCommandQueue, NONE) \
    X(clGetCommandQueueInfo, NONE) \
    X(clSetCommandQueueProperty, NONE) \
    X(clCreateBuffer, ALLOCATE) \
    X(clUnloadCompiler, NONE) \
    X(clWaitForEvents, SYNC_EVENT) \
    X(clGetEventInfo, NONE) \
    X(clRetainEvent, NONE) \
    X(clReleaseEvent, NONE) \
    X(clGetEventProfilingInfo, NONE) \
    X(clFinish, SYNC_STREAM) \
    X(clEnqueueReadBuffer, COPY) \
    X(clEnqueueWriteBuffer, COPY) \
    X(clEnqueueCopyBuffer, COPY) \
    X(clEnqueueReadImage, COPY) \
    X(clEnqueueWriteImage, COPY) \
    X(clEnqueueCopyImage, COPY) \
    X(clEnqueueCopyImageToBuffer, COPY) \
    X(clEnqueueCopyBufferToImage, COPY) \
    X(clEnqueueMapBuffer, COPY) \
    X(clEnqueueMapImage, COPY) \
    X(clEnqueueUnmapMemObject, COPY) \
    X(clEnqueueNDRangeKernel, LAUNCH) \
    X(clEnqueueTask, LAUNCH) \
    X(clEnqueueNativeKernel, LAUNCH) \
    X(clEnqueueMarker, RECORD_EVENT) \
    X(clEnqueueWaitForEvents, STREAM_WAIT) \
    X(clEnqueueBarrier, STREAM_WAIT) \
    X(clGetExtensionFunctionAddress, NONE) \
    X(clEnqueueAcquireGLObjects, NONE) \
    X(clEnqueueReleaseGLObjects, NONE) \
    X(clEnqueueReadBufferRect, COPY) \
    X(clEnqueueWriteBufferRect, COPY) \
    X(clEnqueueCopyBufferRect, COPY) \
    X(clEnqueueFillBuffer, MEMSET) \
    X(clEnqueueFillImage, MEMSET) \
    X(clEnqueueMigrateMemObjects, COPY) \
    X(clEnqueueMarkerWithWaitList, RECORD_EVENT) \
    X(clEnqueueBarrierWithWaitList, STREAM_WAIT) \
    X(clGetExtensionFunctionAddressForPlatform, NONE) \
    X(clEnqueueAcquireEGLObjectsKHR, NONE) \
    X(clEnqueueReleaseEGLObjectsKHR, NONE) \
    X(clCreateCommandQueueWithProperties, SETUP) \
    X(clSVMAlloc, ALLOCATE) \
    X(clSVMFree, FREE) \
    X(clEnqueueSVMFree, FREE) \
    X(clEnqueueSVMMemcpy, COPY) \
    X(clEnqueueSVMMemFill, MEMSET) \
    X(clEnqueueSVMMap, COPY) \
    X(clEnqueueSVMUnmap, COPY) \
    X(clEnqueueSVMMigrateMem, COPY) \
    X(clCreateBufferWithProperties, ALLOCATE)

#define SONDE_CL_FUNCTIONS(X) \
    SONDE_CL_STATUS_FUNCTIONS(X) SONDE_CL_OBJECT_FUNCTIONS(X) SONDE_CL_SPECIAL_FUNCTIONS(X)

#define SONDE_CL_ENUMERATOR(name, ...) SONDE_CL_##name,
typedef enum { SONDE_CL_FUNCTIONS(SONDE_CL_ENUMERATOR) SONDE_CL_FUNCTION_COUNT } sonde_cl_function;

// Each wrapper has the type of its member of the table.
#define SONDE_CL_DECLARE(name, ...) extern __typeof__(*((cl_icd_dispatch *)0)->name) sonde_##name;
SONDE_CL_FUNCTIONS(SONDE_CL_DECLARE)

// clang-format on
