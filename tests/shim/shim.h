// A stand-in for a GPU's kernel driver, to be preloaded. Mesa's real drivers then choose layouts, compile and submit,
// and nothing executes. A library is made of core.c and one vendor's file.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <drm.h>

#define POINTER(type, address) ((type *)(uintptr_t)(address))

enum { MOST_ENGINES = 64 };

// A point in time: for each engine, the number of its jobs that lie before it.
typedef struct {
    uint32_t jobs[MOST_ENGINES];
} Moment;

typedef struct {
    Moment signalled_after;
    bool is_signalled;
    uint64_t point;
} Syncobj;

// All that the host has blocked for.
extern Moment host_has_seen;

Syncobj *syncobj(uint32_t handle);
// `point` is 0 for a binary syncobj.
void signal_syncobj(uint32_t handle, uint64_t point, Moment after);
void advance_to(Moment *moment, const Moment *other);

// A descriptor of this size that stands for a handle within the process, and the way back.
int descriptor_for(uint32_t handle, uint64_t bytes);
uint32_t handle_behind(int descriptor);

int real_ioctl(int fd, unsigned long request, void *argument);

// Answers the requests that core.c does not, under its lock.
int vendor_ioctl(int fd, unsigned long request, void *argument);
