/**
 * envd speaks HTTP/1.1 on its own sockets, since `Deno.serve` hides two things that it needs: which output the peer has
 * really received, and a way to drop the connections that a restore has orphaned.
 */
import { asRefusal } from "../errors.ts";
import { encode } from "../sys/bytes.ts";
import type { Socket } from "../sys/socket.ts";
import { ByteReader, discard } from "./byte-reader.ts";
import { type HttpRequest, readRequest } from "./request.ts";
import { HttpResponse } from "./response.ts";

export type HttpHandler = (request: HttpRequest, response: HttpResponse) => Promise<void>;

/** Answers a connection's requests in turn. Rejects if the connection breaks, or a response fails half-way. */
export async function serveHttp(socket: Socket, handle: HttpHandler): Promise<void> {
  const reader = new ByteReader(() => socket.read());
  while (!await reader.isAtEnd()) {
    let request: HttpRequest;
    try {
      request = await readRequest(reader);
    } catch (error) {
      return await new HttpResponse(socket).sendError(asRefusal(error));
    }
    if (request.headers.has("expect")) await socket.write(encode("HTTP/1.1 100 Continue\r\n\r\n"));
    const response = new HttpResponse(socket, request.method === "HEAD");
    if (!request.keepsAlive) response.headers.Connection = "close";
    try {
      await handle(request, response);
    } catch (error) {
      if (response.isStarted) throw error;
      await response.sendError(asRefusal(error));
    }
    // Closing on a client that is still sending would cost it the answer.
    await discard(request.body);
    if (!request.keepsAlive) return;
  }
}
