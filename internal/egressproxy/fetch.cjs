// Sends the built-in fetch through the proxy in a Node that ignores
// NODE_USE_ENV_PROXY. Nothing is loaded until fetch is first called.
'use strict';

const dispatcher = Symbol.for('undici.globalDispatcher.1');
const proxyURL = process.env.HTTPS_PROXY;

function connect({ hostname, protocol, port }, done) {
  const host = hostname.replace(/^\[|\]$/g, '');
  const secure = protocol === 'https:';
  port = Number(port) || (secure ? 443 : 80);
  const ready = (socket, event) => socket.once('error', done).once(event, () => done(null, socket.off('error', done).on('error', () => {})));
  const begin = (socket) => {
    if (!secure) return done(null, socket);
    const servername = require('net').isIP(host) ? undefined : host;
    ready(require('tls').connect({ socket, host, servername }), 'secureConnect');
  };
  if ((process.env.NO_PROXY || '').split(',').includes(host)) {
    const socket = require('net').connect({ host, port });
    return secure ? begin(socket) : ready(socket, 'connect');
  }
  const proxy = new URL(proxyURL);
  const path = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  const headers = { host: path, 'proxy-authorization': `Basic ${btoa(`${proxy.username}:${proxy.password}`)}` };
  require('http')
    .request({ host: proxy.hostname, port: proxy.port, method: 'CONNECT', path, headers, agent: false })
    .once('error', done)
    .once('connect', (reply, socket) => {
      if (reply.statusCode === 200) return begin(socket);
      socket.destroy();
      done(new Error(reply.statusMessage));
    })
    .end();
}

if (proxyURL && 'fetch' in globalThis && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  const builtIn = globalThis.fetch;
  let routed = false;
  globalThis.fetch = function fetch(...args) {
    if (!routed) {
      routed = true;
      new Headers(); // loads undici, whose Agent class Node does not export
      const Agent = globalThis[dispatcher]?.constructor;
      if (Agent?.name === 'Agent') globalThis[dispatcher] = new Agent({ connect });
    }
    return builtIn(...args);
  };
}
