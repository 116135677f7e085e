// Asks the semver package beside it a question that ends in an uncaught TypeError.
const semver = require('./semver')

const releases = ['1.2.3', '1.4.0', '2.0.0-rc.1'].map((text) => semver.clean(text))
console.log(semver.maxSatisfying(releases, '^1.2'))
console.log(semver.intersects('>=1.2.3 <2', 'latest'))
