// Calls one kind for about 25 ms. What is late, or grows, does so within that time.
#include <map>
#include <string_view>
#include <utility>

#include "kinds.h"

int main(int count, char** arguments) {
  const std::map<std::string_view, std::pair<void (*)(), int>> batches = {
      {"steady", {kinds::steady, 250}},
      {"stall", {kinds::stall, 250}},
      {"late", {[] { kinds::late(75); }, 250}},
      {"sleep", {kinds::sleep, 10}},
      {"io", {kinds::io, 250}},
      {"lock", {kinds::lock, 10}},
      {"parallel", {kinds::parallel, 10}},
      {"garbage", {kinds::garbage, 250}},
      {"growth", {[] { kinds::growth(250); }, 250}},
      {"subprocess", {kinds::subprocess, 10}},
  };
  if (count != 2) return 2;
  const auto [call, calls] = batches.at(arguments[1]);
  for (int done = 0; done < calls; done++) call();
}
