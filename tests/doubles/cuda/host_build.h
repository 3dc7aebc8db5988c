// Builds a kernel's source for the CPU, for the driver's double to run in place of its cubin or PTX.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

inline std::string quoted(const std::string& word) {
    std::string text = " '";
    for (char letter : word) text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    return text + "'";
}

// Tests share the folder, so a build appears there whole or not at all.
inline bool build(const std::string& source, const std::string& entry, const std::string& flags, const std::string& path) {
    if (access(path.c_str(), R_OK) == 0) return true;
    const std::string partial = path + "." + std::to_string(getpid());
    const std::string command = "c++ -std=c++17 -O1 -shared -fPIC -fno-strict-aliasing -Wall -Wextra -Werror -Wno-psabi "
                                "-Wno-unused-function "
                                "-fsanitize=alignment -fsanitize-undefined-trap-on-error -include" +
                                quoted(SOURCE_FOLDER "/shim.h") + " -I" + quoted(SOURCE_FOLDER) + flags + " -o" +
                                quoted(partial) + quoted(DRIVER_FILE) + " -x c++ -";
    FILE* compiler = popen(command.c_str(), "w");
    fprintf(compiler, "%s\nextern \"C\" const Entry entry = Exported<%s>::entry;\n", source.c_str(), entry.c_str());
    return pclose(compiler) == 0 && rename(partial.c_str(), path.c_str()) == 0;
}
