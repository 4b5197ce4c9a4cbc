"""A threaded WSGI server on loopback. Usage: serve MODULE:FACTORY PORT"""

import importlib
import socketserver
import sys
from wsgiref import simple_server


class Server(socketserver.ThreadingMixIn, simple_server.WSGIServer):
    daemon_threads = True
    request_queue_size = 128


def main():
    module, factory = sys.argv[1].split(":")
    port = int(sys.argv[2])
    del sys.argv[1:]  # The application parses the command line too.
    application = getattr(importlib.import_module(module), factory)()
    simple_server.make_server("127.0.0.1", port, application, Server).serve_forever()


if __name__ == "__main__":
    main()
