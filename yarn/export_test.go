package yarn

var Holds = Resources.holds
