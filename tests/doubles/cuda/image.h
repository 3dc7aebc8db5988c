// Where the CPU build of a kernel is kept: the NVRTC wrapper writes it, and the driver loads it.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

// A cubin ends with its tables, and PTX with a NUL.
inline size_t image_size(const char* image) {
    if (strncmp(image, ELFMAG, SELFMAG) != 0) return strlen(image);
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(image);
    return std::max(header->e_shoff + header->e_shnum * header->e_shentsize,
                    header->e_phoff + header->e_phnum * header->e_phentsize);
}

// KERNEL_FOLDER is given when the double is built. An entry's symbol and ".so" follow.
inline std::string build_prefix(const char* image) {
    const size_t hash = std::hash<std::string_view>()({image, image_size(image)});
    return KERNEL_FOLDER "/" + std::to_string(hash) + "-";
}
