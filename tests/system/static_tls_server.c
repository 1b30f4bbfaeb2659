/* A TLS server with OpenSSL linked in, which answers each read with a nil. Arguments: a port and a PEM file.
 */
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  SSL_CTX* context = SSL_CTX_new(TLS_server_method());
  SSL_CTX_use_certificate_file(context, arguments[2], SSL_FILETYPE_PEM);
  SSL_CTX_use_PrivateKey_file(context, arguments[2], SSL_FILETYPE_PEM);
  const struct sockaddr_in address = {
      AF_INET, htons(strtol(arguments[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}};
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener, (const struct sockaddr*)&address, sizeof address) != 0 || listen(listener, 8) != 0)
    return 1;
  for (int peer; (peer = accept(listener, NULL, NULL)) >= 0; close(peer)) {
    SSL* ssl = SSL_new(context);
    SSL_set_fd(ssl, peer);
    SSL_accept(ssl);
    char request[512];
    for (size_t bytes = 0; SSL_read_ex(ssl, request, sizeof request, &bytes) == 1;)
      SSL_write_ex(ssl, "$-1\r\n", 5, &bytes);
    SSL_free(ssl);
  }
  return 1;
}
