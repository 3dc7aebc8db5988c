// Sends one byte for each token that a client asks for. One more layer is 5% more work.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LAYERS = 20, WIDTH = 256 };

static float weights[WIDTH][WIDTH], states[2][WIDTH];

static void token(void) {
  for (int layer = 0; layer < LAYERS; layer++) {
    for (int row = 0; row < WIDTH; row++) {
      float sum = 1;
      for (int column = 0; column < WIDTH; column++) sum += weights[row][column] * states[layer % 2][column];
      states[1 - layer % 2][row] = sum;
    }
  }
}

int main(int count, char **words) {
  FILE *log = fopen(getenv("STARTS"), "a");
  if (count != 2 || !log || fprintf(log, "%d\n", getpid()) < 0 || fclose(log)) return 1;
  for (int at = 0; at < WIDTH * WIDTH; at++) weights[at / WIDTH][at % WIDTH] = (rand() % 200 - 100) * 1e-5f;
  struct sockaddr_in address = {AF_INET, htons(atoi(words[1])), {htonl(INADDR_LOOPBACK)}, {0}};
  int listener = socket(AF_INET, SOCK_STREAM, 0), yes = 1;
  if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 8)) return 1;
  for (;;) {
    int client = accept(listener, NULL, NULL);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    for (char asked; read(client, &asked, 1) == 1 && (token(), write(client, states, 1) == 1);) continue;
    close(client);
  }
}
