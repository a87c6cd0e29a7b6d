import { COMMON_PACKAGES, CONFIGURE_COMMON } from "./base.ts";
import type { TemplateRecipe } from "./recipe.ts";

/** What E2B's desktop SDK runs. */
const TOOLS = [
  "libgtk-3-bin",
  "net-tools",
  "novnc",
  "scrot",
  "x11-utils",
  "x11-xserver-utils",
  "x11vnc",
  "xdg-utils",
  "xdotool",
  "xvfb",
];
const XFCE = [
  "dbus-x11",
  "fonts-dejavu-core",
  "librsvg2-common",
  "xfce4-panel",
  "xfce4-session",
  "xfce4-settings",
  "xfdesktop4",
  "xfwm4",
];
const APPLICATIONS = ["firefox-esr", "mousepad", "thunar", "xclip", "xfce4-appfinder", "xfce4-terminal"];

const CONFIGURE = `
ln -s /usr/share/novnc /opt/noVNC
mkdir -m 1777 /tmp/.X11-unix /tmp/.ICE-unix

# The SDK starts the session itself, and systemd is here only if a package depends on it.
mkdir -p /etc/brood
: > /etc/brood/no-systemd

# With no GPU, shadows and transparency only cost time.
cat > /etc/xdg/xfce4/xfconf/xfce-perchannel-xml/xfwm4.xml <<'END'
<channel name="xfwm4" version="1.0">
  <property name="general" type="empty"><property name="use_compositing" type="bool" value="false"/></property>
</channel>
END

# Every sandbox is a first run, whose pages would cover the one that was asked for.
mkdir -p /etc/firefox/policies
cat > /etc/firefox/policies/policies.json <<'END'
{ "policies": { "DisableTelemetry": true, "DontCheckDefaultBrowser": true, "OverrideFirstRunPage": "", "SkipTermsOfUse": true } }
END
`;

export const DESKTOP: TemplateRecipe = {
  name: "desktop",
  vcpus: 2,
  memoryMiB: 2048,
  root: {
    variant: "apt",
    packages: [...COMMON_PACKAGES, ...TOOLS, ...XFCE, ...APPLICATIONS],
    configure: CONFIGURE_COMMON + CONFIGURE,
  },
};
