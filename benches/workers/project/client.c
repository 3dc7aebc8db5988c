// Asks for some tokens, and prints the time for each.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **words) {
  if (count != 3) return 1;
  struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  int server = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(server, (struct sockaddr *)&address, sizeof address)) return 1;
  for (int left = atoi(words[2]); left > 0; left--) {
    char token = 0;
    double began = now();
    if (write(server, &token, 1) != 1 || read(server, &token, 1) != 1) return 1;
    printf("tpot %.9f s\n", now() - began);
  }
}
