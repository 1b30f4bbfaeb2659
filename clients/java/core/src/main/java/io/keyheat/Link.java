package io.keyheat;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.keyheat.StoreAddress.Node;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.net.ssl.SSLHandshakeException;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSocket;
import javax.net.ssl.SSLSocketFactory;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.Protocol;
import redis.clients.jedis.exceptions.JedisDataException;
import redis.clients.jedis.exceptions.JedisException;
import redis.clients.jedis.util.RedisInputStream;
import redis.clients.jedis.util.RedisOutputStream;

/** A connection to one node of the store. Jedis encodes and decodes; its own connections cannot outlive a timeout. */
final class Link implements AutoCloseable {
  static final int TIMEOUT_MILLIS = 2000;
  private static final String CLIENT_NAME = "keyheat-fleet";

  /** Null until the script is loaded. */
  String scriptHash;
  private final Socket tcp = new Socket();
  private RedisInputStream input;
  private RedisOutputStream output;

  private Link() {}

  static Link open(StoreAddress address, Node node) throws IOException {
    // A cluster names its nodes by address, so a node's certificate may have any of these.
    List<String> names = Stream.of(node.announcedHost(), address.seed.host(), node.host())
        .filter(name -> !name.isEmpty()).distinct().toList();
    for (int index = 0; ; index++) {
      Link link = new Link();
      try {
        link.connect(address, node, names.get(index));
        return link;
      } catch (IOException error) {
        link.close();
        if (!(error instanceof SSLHandshakeException) || index + 1 == names.size()) {
          throw new IOException("cannot connect to " + node + ": " + error.getMessage(), error);
        }
      }
    }
  }

  private void connect(StoreAddress address, Node node, String certifiedName) throws IOException {
    tcp.connect(new InetSocketAddress(node.host(), node.port()), TIMEOUT_MILLIS);
    tcp.setSoTimeout(TIMEOUT_MILLIS);
    tcp.setTcpNoDelay(true);
    Socket socket = address.isTls ? secure(address, certifiedName) : tcp;
    input = new RedisInputStream(socket.getInputStream());
    output = new RedisOutputStream(socket.getOutputStream());
    if (!address.password.isEmpty()) {
      exchange(address.user.isEmpty() ? List.of("AUTH", address.password)
          : List.of("AUTH", address.user, address.password));
    }
    if (address.database != 0) {
      call("SELECT", Integer.toString(address.database));
    }
  }

  private Socket secure(StoreAddress address, String certifiedName) throws IOException {
    SSLSocketFactory factory = address.sslContext != null ? address.sslContext.getSocketFactory()
        : (SSLSocketFactory) SSLSocketFactory.getDefault();
    SSLSocket socket = (SSLSocket) factory.createSocket(tcp, certifiedName, tcp.getPort(), true);
    SSLParameters parameters = socket.getSSLParameters();
    parameters.setEndpointIdentificationAlgorithm("HTTPS");
    socket.setSSLParameters(parameters);
    socket.startHandshake();
    return socket;
  }

  /** Sends a command and returns its reply. It names the connection each time, for agents that are younger than it. */
  Object call(String... words) throws IOException {
    return exchange(List.of("CLIENT", "SETNAME", CLIENT_NAME), List.of(words));
  }

  /** Returns the last reply. */
  @SafeVarargs
  private Object exchange(List<String>... commands) throws IOException {
    // A socket's writes have no timeout of their own.
    CompletableFuture<Void> sent = new CompletableFuture<Void>().orTimeout(TIMEOUT_MILLIS, TimeUnit.MILLISECONDS);
    sent.exceptionally(timeout -> {
      close();
      return null;
    });
    try {
      for (List<String> words : commands) {
        CommandArguments arguments = new CommandArguments(() -> words.get(0).getBytes(UTF_8));
        words.stream().skip(1).forEach(word -> arguments.add((Object) word.getBytes(UTF_8)));
        Protocol.sendCommand(output, arguments);
      }
      output.flush();
      sent.complete(null);
      for (int index = 1; index < commands.length; index++) {
        try {
          Protocol.read(input);
        } catch (JedisDataException refused) {
          // Some hosted servers have no CLIENT command, which does no harm.
        }
      }
      return Protocol.read(input);
    } catch (JedisException error) {
      throw new IOException(error.getMessage(), error);
    } finally {
      sent.complete(null);
    }
  }

  /** The next message of a subscription, or null if none comes within a tick. */
  String receiveMessage() throws IOException {
    tcp.setSoTimeout((int) (Clock.TICK / Clock.MILLISECOND));
    try {
      return text(((List<?>) Protocol.read(input)).get(2));
    } catch (JedisException error) {
      if (error.getCause() instanceof SocketTimeoutException) {
        return null;
      }
      throw new IOException("the subscription ended: " + error.getMessage(), error);
    }
  }

  static String text(Object reply) {
    return reply instanceof byte[] bytes ? new String(bytes, UTF_8) : "";
  }

  @Override
  public void close() {
    try {
      tcp.close();
    } catch (IOException alreadyBroken) {
      // Nothing more can be done with it.
    }
  }
}
