package io.keyheat;

import com.google.gson.JsonObject;
import java.util.List;

/** A reply of the store's script. Only a page of a listing has keys and a cursor. */
final class ShardStatus {
  long now;
  long epoch;
  long seq;
  long rulesVersion;
  long rulesSetAt;
  boolean doubt = true;
  boolean watched;
  boolean full;
  long dropped;
  String cursor = "0";
  List<String> keys = List.of();
  List<JsonObject> about = List.of();
  /** On our clock. */
  transient long askedAt;
}
