# shellcheck shell=bash
# The tests of web pages drive a real browser.
if [[ -z ${PERDURE_TEST_CHROMIUM:-} ]] && ! have chromium && ! have chromium-browser && ! have google-chrome; then
	can_apt || die "install Chromium or name one in PERDURE_TEST_CHROMIUM, or give this script root or sudo to do it"
	from_debian chromium fonts-dejavu-core
fi
