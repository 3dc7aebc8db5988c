#pragma once

#include <string_view>

constexpr std::string_view PLANTED = "none";
