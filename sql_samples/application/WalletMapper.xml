<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mapper PUBLIC "-//mybatis.org//DTD Mapper 3.0//EN" "http://mybatis.org/dtd/mybatis-3-mapper.dtd">
<mapper namespace="shop.WalletMapper">
  <update id="deposit">
    UPDATE wallets SET balance = balance + #{amount} WHERE user_id = #{userId}
  </update>

  <delete id="close">
    DELETE FROM wallets
    <where>
      <foreach collection="userIds" item="id" open="user_id IN (" separator="," close=")">#{id}</foreach>
    </where>
  </delete>
</mapper>
