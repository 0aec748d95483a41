// Chromium or Firefox from the PATH. A page fails if it throws, opens a dialog, or asks for anything but itself.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';

/** On a busy machine anything can take long, so this only ends a test that would hang. */
const TIMEOUT_MS = 300_000;
const VIEWPORT = { width: 1440, height: 860 };

/** Puppeteer's own settings turn off updates and most telemetry. These turn off the remaining uses of the network. */
const OFFLINE_FIREFOX = {
  'app.normandy.enabled': false,
  'browser.region.network.url': '',
  'browser.region.update.enabled': false,
  'browser.topsites.contile.enabled': false,
  'dom.push.connection.enabled': false,
  'extensions.blocklist.enabled': false,
  'extensions.systemAddon.update.enabled': false,
  'network.captive-portal-service.enabled': false,
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.trr.mode': 5,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
  'toolkit.telemetry.server': '',
  'toolkit.telemetry.unified': false,
};
const OFFLINE_CHROMIUM = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-quic',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND',
];

function onPath(command) {
  const paths = process.env.PATH.split(':').map((folder) => `${folder}/${command}`);
  return paths.find(existsSync) ?? assert.fail(`${command} is missing: \`cargo xtask test\` installs it`);
}

const LAUNCHERS = {
  async chromium() {
    const { chromium } = await import(process.env.PLAYWRIGHT);
    const executablePath = onPath('chromium');
    const browser = await chromium.launch({ executablePath, args: OFFLINE_CHROMIUM, timeout: TIMEOUT_MS });
    return [browser, (options) => browser.newPage({ viewport: VIEWPORT, offline: true, ...options })];
  },
  // Playwright cannot drive Debian's Firefox. Puppeteer's page has the same methods as far as `driver.mjs` needs them.
  async firefox() {
    const { launch } = await import(process.env.PUPPETEER);
    const browser = await launch({
      browser: 'firefox',
      executablePath: onPath('firefox-esr'),
      extraPrefsFirefox: {
        ...OFFLINE_FIREFOX,
        // Spare processes and frames that nobody sees only cost time.
        'dom.ipc.processPrelaunch.enabled': false,
        'layout.frame_rate': 10,
        // The tests change the address faster than a user can.
        'dom.navigation.navigationRateLimit.count': 0,
      },
      // Without this variable, a released Firefox ignores the setting of its settings' server.
      env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: '1' },
      defaultViewport: VIEWPORT,
      timeout: TIMEOUT_MS,
      protocolTimeout: TIMEOUT_MS,
    });
    async function newPage() {
      const page = await browser.newPage();
      return Object.assign(page, { setViewportSize: page.setViewport });
    }
    return [browser, newPage];
  },
};

export async function withBrowser(use, name = 'chromium') {
  const [browser, newPage] = await LAUNCHERS[name]();
  const faults = [];
  try {
    await use(async (file, options = {}) => {
      const page = await newPage(options);
      page.setDefaultTimeout(TIMEOUT_MS);
      for (const event of ['pageerror', 'dialog']) page.on(event, (cause) => faults.push(cause));
      page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
      page.on('request', (request) => {
        const isOwn = request.url().startsWith('file:') && request.isNavigationRequest();
        if (!isOwn && !request.url().startsWith('data:')) faults.push(request.url());
      });
      await load(page, file);
      return page;
    });
  } finally {
    await browser.close();
    assert.deepEqual(faults, []);
  }
}

export function load(page, file) {
  return page.goto(pathToFileURL(file).href);
}

export function textOf(page, selector) {
  return page.locator(selector).first().innerText();
}

/** The colour of the flame graph at a share of its width, in one of the rows in view. */
export function flameColor(page, share, row) {
  return page.evaluate(
    async ([x, y]) => {
      const canvas = document.querySelector('.flame canvas');
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      const pixel = canvas.getContext('2d').getImageData(x * canvas.width, y, 1, 1).data;
      return `#${Array.from(pixel.slice(0, 3), (part) => part.toString(16).padStart(2, '0')).join('')}`;
    },
    [share, 19 * row + 16],
  );
}
