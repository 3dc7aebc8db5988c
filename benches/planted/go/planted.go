package kinds

const planted = "none"
