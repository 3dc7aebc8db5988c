// Stands in front of the real nvcc, which REAL_NVCC names. A kernel that compiles is also built for the CPU.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

#include "host_build.h"
#include "image.h"

static std::string content(const std::string& path) { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

static std::string found(const std::string& text, const char* pattern) {
    std::smatch match;
    return std::regex_search(text, match, std::regex(pattern)) ? match[1].str() : "";
}

int main(int count, char** words) {
    std::string command = ::quoted(getenv("REAL_NVCC")), flags, source;
    for (int i = 1; i < count; i++) {
        command += ::quoted(words[i]);
        if (!strncmp(words[i], "-D", 2) || !strncmp(words[i], "-I", 2)) flags += ::quoted(words[i]);
        if (!strcmp(words[i - 1], "-include")) source = words[i];
    }
    if (system(command.c_str()) != 0) return 1;
    // An entry is compiled to PTX, and that to a cubin in the same folder.
    const std::string output = words[count - 1], folder = std::filesystem::path(output).parent_path();
    if (!source.empty()) {
        std::ofstream(folder + "/source") << "#include \"" << source << "\"";
        std::ofstream(folder + "/flags") << flags;
        std::ofstream(folder + "/symbol") << found(content(output), R"(bench_gate_entry = (\w+))");
    } else if (const std::string symbol = content(folder + "/symbol"); !symbol.empty()) {
        const std::string entry = found(content(folder + "/main.cu"), R"(void\*\)\((.*)\);)");
        const std::string path = build_prefix(content(output).data()) + symbol + ".so";
        return !build(content(folder + "/source"), entry, content(folder + "/flags"), path);
    }
}
