// Sends one wall profile with Pyroscope's own client, to the server whose address is the argument.
const Pyroscope = require('@pyroscope/nodejs').default;

Pyroscope.init({ serverAddress: process.argv[2], appName: 'shop', tags: { region: 'eu', version: '1.2' }, authToken: 'abc123', tenantID: 'team' });
Pyroscope.startWallProfiling();
for (const end = process.cpuUsage().user + 200e3; process.cpuUsage().user < end; ) for (let i = 0; i < 1e5; i++);
Pyroscope.stopWallProfiling();
